#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "profiler/recording.hpp"
#include "runtime/cuda/handles.hpp"
#include "runtime/dispatch/graph_cut.hpp"

// Reading CUDA graphs, and making executable ones of their parts. All of it wants a context
// current, and throws `CudaError`.

namespace infill {

using OwnedGraph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using OwnedGraphExec = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;

/// What `enqueue` puts on the stream, captured in thread-local mode. The capture is ended whatever
/// `enqueue` throws.
[[nodiscard]] OwnedGraph capture_graph(CUstream stream, const std::function<void()>& enqueue);

struct GraphNode {
  CUgraphNode handle = nullptr;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  // Of a kernel. The arguments belong to the graph.
  Function function = nullptr;
  KernelKey kernel{};
  Geometry geometry{};
  void** arguments = nullptr;
  void** extra = nullptr;
  bool is_plain_kernel = false;  ///< It is not cooperative, and has no clusters.
  Bytes allocates = 0;           ///< Of an allocation.

  [[nodiscard]] bool is_kernel() const noexcept { return type == CU_GRAPH_NODE_TYPE_KERNEL; }
  [[nodiscard]] bool holds_a_graph() const noexcept {
    return type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
  }
};

/// An edge between two places in a graph's order. Its data says whether it is programmatic.
struct GraphEdge {
  Edge places;
  CUgraphEdgeData data{};
};

struct GraphNodes {
  std::vector<GraphNode> nodes;  ///< In the order below.
  GraphOrder order;
  std::vector<GraphEdge> edges{};

  /// Returns whether the nodes run one after another, with no branches.
  [[nodiscard]] bool is_chain() const noexcept;
};

[[nodiscard]] GraphNodes read_nodes(CUgraph graph, const GpuSpec& gpu);

/// None if the driver does not clone such a graph.
[[nodiscard]] std::optional<OwnedGraph> clone_graph(CUgraph graph);

[[nodiscard]] OwnedGraphExec instantiate(CUgraph graph, unsigned long long flags = 0);

/// A graph for each run of that many nodes. They keep the SMs on which they were captured.
[[nodiscard]] std::vector<OwnedGraphExec> instantiate_pieces(CUgraph graph,
                                                             std::span<const GraphNode> nodes,
                                                             std::span<const std::size_t> sizes);

}  // namespace infill
