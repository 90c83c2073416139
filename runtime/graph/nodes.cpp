#include "runtime/graph/nodes.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace infill {
namespace {

void read_kernel(GraphNode& node, const GpuSpec& gpu) {
  CUDA_KERNEL_NODE_PARAMS p{};
  INFILL_CU(cuGraphKernelNodeGetParams, node.handle, &p);
  node.function = p.func;
  if (p.func == nullptr) INFILL_CU(cuKernelGetFunction, &node.function, p.kern);
  node.geometry = {{p.gridDimX, p.gridDimY, p.gridDimZ},
                   {p.blockDimX, p.blockDimY, p.blockDimZ},
                   p.sharedMemBytes};
  node.arguments = p.kernelParams;
  node.extra = p.kernelParams == nullptr ? p.extra : nullptr;

  const auto attribute = [&](CUkernelNodeAttrID id) {
    CUkernelNodeAttrValue value{};
    INFILL_CU(cuGraphKernelNodeGetAttribute, node.handle, id, &value);
    return value;
  };
  node.geometry.cooperative = attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0;
  if (gpu.capability.major >= 9) {
    const auto [x, y, z] = attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
    node.geometry.cluster = {std::max(1U, x), std::max(1U, y), std::max(1U, z)};
  }
  node.kernel = {function_name(node.function), footprint_of(node.function, node.geometry)};
  node.cluster_blocks =
      std::max(node.geometry.cluster.count(), required_cluster(node.function, gpu).count());
}

GraphNode read_node(CUgraphNode handle, const GpuSpec& gpu) {
  GraphNode node{handle};
  INFILL_CU(cuGraphNodeGetType, handle, &node.type);
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) read_kernel(node, gpu);
  if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
    INFILL_CU(cuGraphMemAllocNodeGetParams, handle, &allocation);
    node.allocates = static_cast<Bytes>(allocation.bytesize);
  }
  return node;
}

// Returns the graph's edges, with their ends as indices into `handles`.
std::vector<GraphEdge> read_edges(CUgraph graph, std::span<const CUgraphNode> handles) {
  std::size_t count = 0;
  INFILL_CU(cuGraphGetEdges, graph, nullptr, nullptr, nullptr, &count);
  if (count == 0) return {};
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  // If any edge is programmatic, the call fails unless it can return the edges' data. Such an edge
  // only lets a kernel start early, so it may be cut like any other.
  std::vector<CUgraphEdgeData> data(count);
  INFILL_CU(cuGraphGetEdges, graph, from.data(), to.data(), data.data(), &count);

  std::unordered_map<CUgraphNode, std::size_t> index;
  for (std::size_t i = 0; i < handles.size(); ++i) index[handles[i]] = i;
  std::vector<GraphEdge> edges(count);
  for (std::size_t i = 0; i < count; ++i)
    edges[i] = {{index.at(from[i]), index.at(to[i])}, data[i]};
  return edges;
}

// Appends an executable graph for each piece. A piece is made by cloning the graph and deleting the
// other nodes, which keeps all node attributes. Splitting in halves keeps the driver's work to O(n
// log n) for n nodes, where cloning the whole graph for each piece would be quadratic.
void split(CUgraph graph, std::span<const CUgraphNode> nodes, std::span<const std::size_t> sizes,
           std::vector<OwnedGraphExec>& pieces) {
  if (sizes.size() == 1) return pieces.push_back(instantiate(graph));
  std::size_t first = 0;
  for (const auto half : {sizes.first(sizes.size() / 2), sizes.subspan(sizes.size() / 2)}) {
    const std::size_t end = std::reduce(half.begin(), half.end(), first);
    CUgraph cloned = nullptr;
    INFILL_CU(cuGraphClone, &cloned, graph);
    const OwnedGraph clone(cloned);
    std::vector<CUgraphNode> cloned_nodes(nodes.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      INFILL_CU(cuGraphNodeFindInClone, &cloned_nodes[i], nodes[i], cloned);
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (i < first || i >= end) INFILL_CU(cuGraphDestroyNode, cloned_nodes[i]);
    }
    split(cloned, std::span(cloned_nodes).subspan(first, end - first), half, pieces);
    first = end;
  }
}

}  // namespace

OwnedGraph capture_graph(CUstream stream, const std::function<void()>& enqueue) {
  INFILL_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  std::exception_ptr error;
  try {
    enqueue();
  } catch (...) {
    error = std::current_exception();
  }
  CUgraph captured = nullptr;
  const CUresult result = driver().cuStreamEndCapture(stream, &captured);
  OwnedGraph graph(captured);
  if (error) std::rethrow_exception(error);
  if (result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) {
    throw CudaError(result,
                    "the capture was spoiled by a call that CUDA forbids during one, such as a "
                    "wait for the stream, or any thread's wait for the whole device");
  }
  check_cuda(result, "cuStreamEndCapture");
  return graph;
}

GraphNodes read_nodes(CUgraph graph, const GpuSpec& gpu) {
  std::size_t count = 0;
  INFILL_CU(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> handles(count);
  if (count > 0) INFILL_CU(cuGraphGetNodes, graph, handles.data(), &count);
  std::vector<GraphEdge> edges = read_edges(graph, handles);
  std::vector<Edge> ends(edges.size());
  std::ranges::transform(edges, ends.begin(), &GraphEdge::places);
  GraphNodes read{{}, order_graph(count, ends), std::move(edges)};
  std::vector<std::size_t> places(count);
  for (const std::size_t i : read.order.nodes) {
    places[i] = read.nodes.size();
    read.nodes.push_back(read_node(handles[i], gpu));
  }
  for (GraphEdge& edge : read.edges)
    edge.places = {places[edge.places.from], places[edge.places.to]};
  return read;
}

bool GraphNodes::is_chain() const noexcept {
  const auto joins_neighbours = [](const GraphEdge& edge) {
    return edge.places.from + 1 == edge.places.to;
  };
  return std::ranges::count_if(edges, joins_neighbours) + 1 == std::ssize(nodes);
}

std::optional<OwnedGraph> clone_graph(CUgraph graph) {
  CUgraph clone = nullptr;
  const CUresult result = driver().cuGraphClone(&clone, graph);
  if (result == CUDA_ERROR_NOT_SUPPORTED) return std::nullopt;
  check_cuda(result, "cuGraphClone");
  return OwnedGraph(clone);
}

OwnedGraphExec instantiate(CUgraph graph, unsigned long long flags) {
  CUgraphExec executable = nullptr;
  INFILL_CU(cuGraphInstantiateWithFlags, &executable, graph, flags);
  return OwnedGraphExec(executable);
}

std::vector<OwnedGraphExec> instantiate_pieces(CUgraph graph, std::span<const GraphNode> nodes,
                                               std::span<const std::size_t> sizes) {
  std::vector<CUgraphNode> handles(nodes.size());
  std::ranges::transform(nodes, handles.begin(), &GraphNode::handle);
  std::vector<OwnedGraphExec> pieces;
  split(graph, handles, sizes, pieces);
  return pieces;
}

}  // namespace infill
