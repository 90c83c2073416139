#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "profiler/recording.hpp"
#include "runtime/cuda/handles.hpp"
#include "runtime/dispatch/graph_cut.hpp"

// This file reads CUDA graphs, and makes executable graphs from their parts. Everything in it needs
// a current context, and may throw `CudaError`.

namespace infill {

using OwnedGraph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using OwnedGraphExec = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;

/// Captures what `enqueue` puts on the stream, in thread-local mode. The capture is ended even if
/// `enqueue` throws.
[[nodiscard]] OwnedGraph capture_graph(CUstream stream, const std::function<void()>& enqueue);

struct GraphNode {
  CUgraphNode handle = nullptr;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  // The next six fields are set only for a kernel node. The graph owns the arguments.
  Function function = nullptr;
  KernelKey kernel{};
  Geometry geometry{};
  void** arguments = nullptr;
  void** extra = nullptr;
  std::int64_t cluster_blocks = 1;  ///< The blocks of a cluster, as launched or as compiled in.
  Bytes allocates = 0;              ///< The size of an allocation node.

  [[nodiscard]] bool is_kernel() const noexcept { return type == CU_GRAPH_NODE_TYPE_KERNEL; }
  [[nodiscard]] bool holds_a_graph() const noexcept {
    return type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
  }
};

/// An edge between two indices into `GraphNodes::nodes`. `data` says whether it is programmatic.
struct GraphEdge {
  Edge places;
  CUgraphEdgeData data{};
};

struct GraphNodes {
  std::vector<GraphNode> nodes;  ///< The nodes, in topological order.
  GraphOrder order;
  std::vector<GraphEdge> edges{};

  /// Returns whether the nodes run one after another, with no branches.
  [[nodiscard]] bool is_chain() const noexcept;
};

[[nodiscard]] GraphNodes read_nodes(CUgraph graph, const GpuSpec& gpu);

/// Returns a clone, or nullopt if the driver cannot clone this kind of graph.
[[nodiscard]] std::optional<OwnedGraph> clone_graph(CUgraph graph);

[[nodiscard]] OwnedGraphExec instantiate(CUgraph graph, unsigned long long flags = 0);

/// Returns an executable graph for each piece, where piece `i` has the next `sizes[i]` nodes. The
/// nodes keep the SMs on which they were captured.
[[nodiscard]] std::vector<OwnedGraphExec> instantiate_pieces(CUgraph graph,
                                                             std::span<const GraphNode> nodes,
                                                             std::span<const std::size_t> sizes);

}  // namespace infill
