#pragma once

#include <optional>
#include <span>
#include <vector>

#include "profiler/cupti/run_trace.hpp"
#include "runtime/graph/plan.hpp"

// Gives each node of a graph a time, from CUPTI's records or from the times of its pieces.

namespace infill {

/// Returns each node's shortest time in these runs of the whole graph, or nullopt if no run has
/// exactly one record for each kernel node.
[[nodiscard]] std::optional<std::vector<Duration>> traced_node_times(
    std::span<const GraphNode> nodes, std::span<const TracedRun> runs);

/// Divides the time of each piece `i` evenly among its `sizes[i]` nodes. The host's round trip is
/// first subtracted from each piece, and the total is scaled down to at most the uncut graph's
/// time.
[[nodiscard]] std::vector<Duration> even_node_times(std::span<const std::size_t> sizes,
                                                    std::vector<Duration> piece_times,
                                                    const UncutTime& uncut);

}  // namespace infill
