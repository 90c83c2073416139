#pragma once

#include "bench/scenario/scenario.hpp"
#include "report/page.hpp"

namespace infill {

/// Adds each swept kernel's footprint and sizes, and a chart of the elastic kernels' sweeps.
void add_kernel_needs(Page& page, const Scenario& scenario);

}  // namespace infill
