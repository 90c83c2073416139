#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// Fills in `capture_gain` and `limit` from the rest of the tenant's report. `index` is the
/// tenant's index in the scenario. "What limits a tenant" in docs/reference.md lists the causes.
void explain_limit(const Scenario& scenario, std::size_t index, TenantReport& tenant);

}  // namespace infill
