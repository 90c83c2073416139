#pragma once

#include "planner/plan.hpp"
#include "report/page.hpp"

namespace infill {

/// Returns the name of the GPU with this number, or of the several that start at it, like "4-7".
[[nodiscard]] std::string gpu_numbers(const PlannedGpu& gpu, std::size_t first);

/// Returns the part of its GPU that the replica has: a MIG instance with its index, such as
/// "0: 1g.10gb", or an MPS cap, such as "25%". The text is empty if it has neither.
[[nodiscard]] std::string part_of(const PlannedGpu& gpu, const Outcome& outcome);

/// Adds a picture of the nodes with their tenants, and one of each p99 against its target.
void add_placement_pictures(Page& page, const Plan& plan, const Mode& mode,
                            const Placement& placement);

/// Adds a chart of p99 against load, if any mode has points for one.
void add_load_chart(Page& page, const Plan& plan);

}  // namespace infill
