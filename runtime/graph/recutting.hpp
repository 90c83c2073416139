#pragma once

#include "runtime/scheduler/scheduler_core.hpp"

// The policy wants pieces of a length that follows the tightest target. This file cuts graphs again
// when that length changes, so that it does not matter whether a target or a graph came first. No
// graph is run for that, and a graph that cannot be cut again keeps its pieces, with a warning.

namespace infill {

/// Adds a graph to those of the tenant that `recut_all_graphs` looks at.
void list_graph(TenantRecord& tenant, const std::shared_ptr<CapturedGraph>& graph);

/// Returns those of the tenant's listed graphs that still exist.
[[nodiscard]] std::vector<std::shared_ptr<CapturedGraph>> graphs_of(TenantRecord& tenant);

/// Cuts the graph again unless its pieces were cut for the present length. Pieces for the tenant's
/// own lane are built behind the tenant's queued requests, after the call has returned. The context
/// must be current.
void recut_if_stale(SchedulerCore& core, TenantRecord& tenant,
                    const std::shared_ptr<CapturedGraph>& graph);

/// Calls `recut_if_stale` for every listed graph of every tenant, and then arranges the lanes.
void recut_all_graphs(SchedulerCore& core);

}  // namespace infill
