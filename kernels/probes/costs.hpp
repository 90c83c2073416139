#pragma once

#include "kernels/probes/rig.hpp"
#include "model/conditions.hpp"

namespace infill::probes {

/// Times empty and spinning kernels, on streams and in graphs, for the costs that the model takes.
[[nodiscard]] HostCosts measure_costs(const Rig& rig);

}  // namespace infill::probes
