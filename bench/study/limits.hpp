#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// Fills in `capture_gain` and `limit` from the rest of the tenant's report.
void explain_limit(const Scenario& scenario, std::size_t index, TenantReport& tenant);

}  // namespace infill
