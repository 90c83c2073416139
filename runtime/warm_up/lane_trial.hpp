#pragma once

#include <string>

#include "runtime/graph/plan.hpp"
#include "runtime/warm_up/region_copy.hpp"

namespace infill {

/// Runs a plan's rebuilt pieces on `lane`, and compares the outputs bit for bit with those of a run
/// on the whole device. Every run starts from the regions in `start`. Returns why the lane must not
/// be used, or an empty string if it may be.
/// @throws CudaError
[[nodiscard]] std::string try_lane(const GraphPlan& plan, CUstream lane, const RegionCopy& start);

}  // namespace infill
