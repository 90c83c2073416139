#pragma once

#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

/// Where work of infill's own runs. On a lane, it has the green context to itself.
enum class Place : std::uint8_t { whole_device, lane };

/// Runs a closure in the tenant's order, as none of its requests, and waits for it. The context
/// must be current. The closure must own what it uses, since a shutdown can end the wait early. The
/// answer is whether it ran on the whole device with no other tenant's work beside it.
/// @throws whatever the closure throws, or as `Tenant::submit`.
bool run_in_turn(SchedulerCore& core, TenantRecord& tenant, Place place, Closure closure);

}  // namespace infill
