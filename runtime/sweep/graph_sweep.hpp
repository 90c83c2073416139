#pragma once

#include "runtime/scheduler/scheduler_core.hpp"
#include "runtime/warm_up/lane_trial.hpp"

namespace infill {

/// Returns a profile of the graph's kernels, with the times of the plan's nodes and, if
/// `options.sms` is set, with curves from runs on narrow lanes. It runs the graph in turns of the
/// tenant's, each from the inputs in `start`. The context must be current.
/// @throws InputError if the graph has no kernel, and CudaError.
[[nodiscard]] Profile sweep_graph(SchedulerCore& core, TenantRecord& tenant,
                                  const std::shared_ptr<const GraphPlan>& plan,
                                  const std::shared_ptr<StartingPoint>& start,
                                  const SweepOptions& options);

}  // namespace infill
