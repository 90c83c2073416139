#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// Fills in each tenant's `sm_use` from its first run. The SM time that a kernel needs is spread
/// evenly from its release to its end. If the platform does not report kernels, whole requests are
/// spread in the same way.
void chart_sm_use(const ScenarioRunner& runner, PolicyReport& policy);

}  // namespace infill
