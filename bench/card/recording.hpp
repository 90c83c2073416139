#pragma once

#include "kernels/launch/workload.hpp"

namespace infill {

/// Records a warm-up of the workload with CUPTI, and returns the profile of its median request. No
/// other work may be running in this process, and the primary context must be current.
/// @throws Error when CUPTI is missing, is in use by another tool, or has lost records.
[[nodiscard]] Profile record_warm_up(const kernels::Workload& workload, const GpuSpec& gpu);

}  // namespace infill
