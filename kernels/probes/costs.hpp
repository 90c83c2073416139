#pragma once

#include "kernels/probes/probe_context.hpp"
#include "profiler/cards/conditions.hpp"

namespace infill::probes {

/// Measures the launch costs that the model needs, by timing empty and spinning kernels on streams
/// and in graphs.
[[nodiscard]] HostCosts measure_costs(const ProbeContext& context);

}  // namespace infill::probes
