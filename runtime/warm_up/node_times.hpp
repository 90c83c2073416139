#pragma once

#include <optional>
#include <span>
#include <vector>

#include "profiler/cupti/run_trace.hpp"
#include "runtime/graph/plan.hpp"

// Gives each node of a graph a time, from CUPTI's records or from the times of its pieces.

namespace infill {

/// Returns each node's shortest time in these runs of the whole graph, or nothing if no run has
/// exactly one record for each kernel node.
[[nodiscard]] std::optional<std::vector<Duration>> traced_node_times(
    std::span<const GraphNode> nodes, std::span<const TracedRun> runs);

/// Divides each piece's time evenly among its `sizes[i]` nodes. Each piece was timed with a round
/// trip of its own, which is taken off, and together they get no more than the uncut graph took.
[[nodiscard]] std::vector<Duration> even_node_times(std::span<const std::size_t> sizes,
                                                    std::vector<Duration> piece_times,
                                                    const UncutTime& uncut);

}  // namespace infill
