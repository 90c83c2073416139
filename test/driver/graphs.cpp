// Implements the test driver's stream captures, graphs, and the user objects that graphs keep
// alive.

#include <algorithm>

#include "test/driver/state.hpp"

namespace infill::test_driver {
namespace {

Graph& find_graph(CUgraph graph) { return find(state().graphs, graph)->second; }

Graph& graph_with(CUgraphNode node) {
  const auto found = std::ranges::find_if(
      state().graphs, [&](const auto& entry) { return entry.second.nodes.contains(node); });
  require(found != state().graphs.end(), CUDA_ERROR_INVALID_VALUE, "an unknown or destroyed node");
  return found->second;
}

const Launch& launch_of(CUgraphNode node) {
  const auto& launch = graph_with(node).nodes.at(node).operation.launch;
  require(launch != nullptr, CUDA_ERROR_INVALID_VALUE, "not a kernel node");
  return *launch;
}

// The edges into a kernel are programmatic if it was launched with this attribute.
constexpr auto programmatic = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;

CUgraphEdgeData edge_into(const Node& node) {
  if (!node.operation.launch) return {};
  const auto& attributes = node.operation.launch->attributes;
  const auto given = std::ranges::find(attributes, programmatic, &CUlaunchAttribute::id);
  if (given == attributes.end() || given->value.programmaticStreamSerializationAllowed == 0) {
    return {};
  }
  return {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
          .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
}

// Sets a launch attribute on a copy of the node's launch, since cloned graphs share the original.
void set_attribute(CUgraphNode node, CUlaunchAttributeID id, const CUlaunchAttributeValue& value) {
  auto launch = std::make_shared<Launch>(launch_of(node));
  std::erase_if(launch->attributes, [&](const CUlaunchAttribute& old) { return old.id == id; });
  launch->attributes.push_back({.id = id, .value = value});
  graph_with(node).nodes.at(node).operation.launch = std::move(launch);
}

void require_plain(const Graph& graph) {
  for (const auto& [handle, node] : graph.nodes) {
    const CUgraphNodeType type = node.operation.type;
    require(type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && type != CU_GRAPH_NODE_TYPE_MEM_FREE &&
                type != CU_GRAPH_NODE_TYPE_CONDITIONAL,
            CUDA_ERROR_NOT_SUPPORTED, "the graph has allocation or conditional nodes");
  }
}

bool is_joined(const Graph& graph, std::set<CUgraphNode> reached) {
  // Handles increase over time, so every node sorts after the nodes that it depends on.
  // NOLINTNEXTLINE(modernize-loop-convert): clang cannot read libstdc++ 12's views.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!reached.contains(node->first)) return false;
    reached.insert(node->second.after.begin(), node->second.after.end());
  }
  return true;
}

// Returns the operations in a random order that respects the edges, to expose a missing edge.
std::vector<const Operation*> random_order(const Graph& graph) {
  std::map<CUgraphNode, std::size_t> waiting_for;
  std::multimap<CUgraphNode, CUgraphNode> followers;
  std::vector<CUgraphNode> ready;
  for (const auto& [handle, node] : graph.nodes) {
    waiting_for[handle] = node.after.size();
    for (CUgraphNode before : node.after) followers.emplace(before, handle);
    if (node.after.empty()) ready.push_back(handle);
  }
  std::vector<const Operation*> order;
  while (!ready.empty()) {
    std::swap(ready[state().random() % ready.size()], ready.back());
    CUgraphNode next = ready.back();
    ready.pop_back();
    order.push_back(&graph.nodes.at(next).operation);
    for (auto [edge, end] = followers.equal_range(next); edge != end; ++edge) {
      if (--waiting_for[edge->second] == 0) ready.push_back(edge->second);
    }
  }
  return order;
}

}  // namespace

void capture_node(Stream& stream, Operation operation) {
  require(!stream.capture->ruined, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, nullptr);
  auto* const node = state().new_handle<CUgraphNode>();
  find_graph(stream.capture->graph).nodes[node] = {std::move(operation), stream.tips};
  stream.tips = {node};
}

void add_node(CUstream stream, CUgraphNodeType type, std::size_t bytes) {
  const std::scoped_lock lock(state_mutex());
  enqueue(stream, {.type = type, .bytes = bytes});
}

}  // namespace infill::test_driver

using namespace infill::test_driver;

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return call("cuStreamBeginCapture", Needs::context, [&] {
    auto& capture = find_stream(stream).capture;
    require(!capture, CUDA_ERROR_ILLEGAL_STATE, "it is being captured already");
    auto* const graph = state().new_handle<CUgraph>();
    state().graphs[graph];
    capture = std::make_shared<Capture>(mode, std::this_thread::get_id(), graph);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  bool has_ended = false;
  const CUresult result = call("cuStreamEndCapture", Needs::teardown, [&] {
    const std::shared_ptr<Capture> capture = find_stream(stream).capture;
    require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE, "it is not being captured");
    const bool joined = is_joined(find_graph(capture->graph), find_stream(stream).tips);
    for (auto& [handle, other] : state().streams) {
      if (other.capture != capture) continue;
      other.capture = nullptr;
      other.tips.clear();
    }
    has_ended = joined && !capture->ruined;
    *graph = has_ended ? capture->graph : nullptr;
    if (!has_ended) state().graphs.erase(capture->graph);
    require(!capture->ruined, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, nullptr);
    require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, nullptr);
  });
  if (has_ended && result != CUDA_SUCCESS) {  // A call that fails gives no graph.
    const std::scoped_lock lock(state_mutex());
    state().graphs.erase(std::exchange(*graph, nullptr));
  }
  return result;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** /*dependencies*/,
                                const CUgraphEdgeData** /*edges*/, std::size_t* /*count*/) {
  return call("cuStreamGetCaptureInfo", Needs::context, [&] {
    const auto& capture = find_stream(stream).capture;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!capture) return;
    *status =
        capture->ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id != nullptr) *id = reinterpret_cast<cuuint64_t>(capture->graph);
    if (graph != nullptr) *graph = capture->graph;
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
  return call("cuGraphGetNodes", Needs::context, [&] {
    std::vector<CUgraphNode> all;
    for (const auto& node : find_graph(graph).nodes) all.push_back(node.first);
    std::ranges::shuffle(all, state().random);  // CUDA promises no order.
    if (nodes != nullptr) std::copy_n(all.begin(), std::min(*count, all.size()), nodes);
    *count = all.size();
  });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                         std::size_t* count) {
  return call("cuGraphGetEdges", Needs::context, [&] {
    require(from == nullptr || data != nullptr, CUDA_ERROR_LOSSY_QUERY, "edges without their data");
    std::size_t edges = 0;
    for (const auto& [handle, node] : find_graph(graph).nodes) {
      for (CUgraphNode before : node.after) {
        if (from != nullptr && edges < *count) {
          from[edges] = before;
          to[edges] = handle;
          data[edges] = edge_into(node);
        }
        ++edges;
      }
    }
    *count = edges;
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return call("cuGraphNodeGetType", Needs::context,
              [&] { *type = graph_with(node).nodes.at(node).operation.type; });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  return call("cuGraphKernelNodeGetParams", Needs::context, [&] {
    const Launch& launch = launch_of(node);
    Node& kept = graph_with(node).nodes.at(node);
    kept.addresses.clear();
    for (auto& argument : kept.operation.arguments) kept.addresses.push_back(argument.data());
    const infill::Geometry& g = launch.geometry;
    // The kernel is named by a handle that belongs to no context, as it may be in a node that the
    // CUDA runtime made.
    *parameters = {nullptr,
                   g.grid.x,
                   g.grid.y,
                   g.grid.z,
                   g.block.x,
                   g.block.y,
                   g.block.z,
                   static_cast<unsigned>(g.dynamic_shared),
                   kept.addresses.data(),
                   nullptr,
                   reinterpret_cast<CUkernel>(launch.function)};
  });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return call("cuKernelGetFunction", Needs::context, [&] {
    *function = find(state().functions, reinterpret_cast<CUfunction>(kernel))->first;
  });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       CUkernelNodeAttrValue* value) {
  return call("cuGraphKernelNodeGetAttribute", Needs::context, [&] {
    const auto& attributes = launch_of(node).attributes;
    const auto given = std::ranges::find(attributes, id, &CUlaunchAttribute::id);
    *value = given != attributes.end() ? given->value : CUkernelNodeAttrValue{};
  });
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue* value) {
  return call("cuGraphKernelNodeSetAttribute", Needs::context, [&] {
    require(id != programmatic, CUDA_ERROR_INVALID_VALUE, "that attribute belongs to an edge");
    set_attribute(node, id, *value);
  });
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* data, std::size_t count) {
  return call("cuGraphAddDependencies", Needs::context, [&] {
    auto& nodes = find_graph(graph).nodes;
    for (std::size_t i = 0; i < count; ++i) {
      require(find(nodes, to[i])->second.after.insert(find(nodes, from[i])->first).second,
              CUDA_ERROR_INVALID_VALUE, "the edge exists already");
      if (data != nullptr && data[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
        set_attribute(to[i], programmatic, {.programmaticStreamSerializationAllowed = 1});
      }
    }
  });
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* /*data*/, std::size_t count) {
  return call("cuGraphRemoveDependencies", Needs::context, [&] {
    for (std::size_t i = 0; i < count; ++i) {
      require(find(find_graph(graph).nodes, to[i])->second.after.erase(from[i]) == 1,
              CUDA_ERROR_INVALID_VALUE, "no such edge");
    }
  });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return call("cuGraphMemAllocNodeGetParams", Needs::context, [&] {
    const Operation& operation = graph_with(node).nodes.at(node).operation;
    parameters->bytesize = operation.bytes;
    parameters->dptr = operation.address;
  });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  return call("cuGraphMemFreeNodeGetParams", Needs::context,
              [&] { *address = graph_with(node).nodes.at(node).operation.address; });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return call("cuGraphClone", Needs::context, [&] {
    const Graph& original = find_graph(graph);
    require_plain(original);
    Graph copy{.objects = original.objects};
    for (const auto& [handle, node] : original.nodes) {
      Node& twin = copy.nodes[copy.twins[handle] = state().new_handle<CUgraphNode>()];
      twin.operation = node.operation;
      for (CUgraphNode before : node.after) twin.after.insert(copy.twins.at(before));
    }
    state().graphs[*clone = state().new_handle<CUgraph>()] = std::move(copy);
  });
}

CUresult cuGraphNodeFindInClone(CUgraphNode* twin, CUgraphNode node, CUgraph clone) {
  return call("cuGraphNodeFindInClone", Needs::context,
              [&] { *twin = find(find_graph(clone).twins, node)->second; });
}

CUresult cuGraphDestroyNode(CUgraphNode node) {
  return call("cuGraphDestroyNode", Needs::context, [&] {
    Graph& graph = graph_with(node);
    require_plain(graph);
    graph.nodes.erase(node);
    for (auto& other : graph.nodes) other.second.after.erase(node);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return call("cuGraphInstantiateWithFlags", Needs::context, [&] {
    const Graph& original = find_graph(graph);
    state().executables[*executable = state().new_handle<CUgraphExec>()] = original;
  });
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) {
  return call("cuGraphUpload", Needs::context, [&] {
    find(state().executables, executable);
    enqueue(stream, {});
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call("cuGraphLaunch", Needs::context, [&] {
    const Graph& graph = find(state().executables, executable)->second;
    const std::shared_ptr<Capture>& capture = find_stream(stream).capture;
    if (capture) capture->ruined = true;
    require(!capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a graph is launched under capture");
    const std::uint32_t correlation = ++state().correlations;
    std::optional<std::uint64_t> launched_ns;
    for (const Operation* const node : random_order(graph)) {
      Operation operation = *node;
      if (operation.launch) {  // A kernel takes the stream's priority, but keeps its own SMs.
        auto launch = std::make_shared<Launch>(*operation.launch);
        stamp(*launch, stream, correlation);
        launch->is_in_graph = true;
        launched_ns = launch->launched_ns = launched_ns.value_or(launch->launched_ns);
        operation.launch = launch;
      }
      enqueue(stream, std::move(operation));
    }
    // This empty operation keeps the graph's user objects alive until the graph has run.
    enqueue(stream, {.run = [objects = graph.objects] {}});
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call("cuGraphDestroy", Needs::teardown,
              [&] { state().graphs.erase(find(state().graphs, graph)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call("cuGraphExecDestroy", Needs::teardown,
              [&] { state().executables.erase(find(state().executables, executable)); });
}

CUresult cuUserObjectCreate(CUuserObject* object, void* pointer, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  return call("cuUserObjectCreate", Needs::context, [&] {
    require(count == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, CUDA_ERROR_INVALID_VALUE,
            "one reference and CU_USER_OBJECT_NO_DESTRUCTOR_SYNC are required");
    // The object is destroyed under the driver's lock, so a destructor that called CUDA would hang.
    state().user_objects[*object = state().new_handle<CUuserObject>()] = {pointer, destroy};
  });
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned /*count*/) {
  return call("cuUserObjectRelease", Needs::teardown,
              [&] { state().user_objects.erase(find(state().user_objects, object)); });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned /*count*/,
                                 unsigned /*flags*/) {
  return call("cuGraphRetainUserObject", Needs::context, [&] {
    find_graph(graph).objects.push_back(find(state().user_objects, object)->second);
  });
}
