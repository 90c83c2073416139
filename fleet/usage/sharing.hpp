#pragma once

#include <span>
#include <vector>

#include "fleet/report.hpp"

namespace infill::fleet {

/// Finds the working GPUs with little activity and memory, sets their `might_share`, and returns
/// how many of each model might hold them all. This is a rough guess from means, which knows
/// nothing of peaks or latency targets.
[[nodiscard]] std::vector<Sharing> find_sharing(std::span<GpuRow> gpus);

}  // namespace infill::fleet
