#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// Returns how many times as fast the tenant would run as a graph than in `mode`. Returns nullopt
/// if that is little, as when it waits for its data loader and not for launches.
[[nodiscard]] std::optional<double> capture_gain(const TenantSpec& spec, LaunchMode mode);

/// Fills in each tenant's `capture_gain` and `limit` from the rest of the policy's report. "What
/// limits a tenant" in docs/reference.md lists the causes.
void explain_limits(const Scenario& scenario, PolicyReport& policy);

}  // namespace infill
