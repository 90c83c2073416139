#pragma once

#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

/// Tells each tenant's catalog into how long ranges to split its elastic kernels. Call this after a
/// tenant has joined, left or changed its target.
void update_range_lengths(SchedulerCore& core);

}  // namespace infill
