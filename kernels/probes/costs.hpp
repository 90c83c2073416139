#pragma once

#include "kernels/probes/probe_context.hpp"
#include "profiler/cards/conditions.hpp"

namespace infill::probes {

/// Times empty and spinning kernels, on streams and in graphs, for the costs that the model takes.
[[nodiscard]] HostCosts measure_costs(const ProbeContext& context);

}  // namespace infill::probes
