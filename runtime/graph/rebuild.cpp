#include "runtime/graph/rebuild.hpp"

#include <array>

namespace infill {
namespace {

// These are the attributes that a kernel node can have, except for the two that its geometry
// carries.
constexpr std::array node_attributes = {CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                                        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
                                        CU_LAUNCH_ATTRIBUTE_PRIORITY,
                                        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
                                        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
                                        CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
                                        CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                        CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING};

// Holds an attribute's value, which is a union, as bytes that can be compared. Bytes that the
// driver does not write stay zero.
struct AttributeBytes {
  alignas(CUkernelNodeAttrValue) std::array<std::byte, sizeof(CUkernelNodeAttrValue)> bytes{};

  [[nodiscard]] CUkernelNodeAttrValue* value() noexcept {
    return reinterpret_cast<CUkernelNodeAttrValue*>(bytes.data());
  }
};

// Returns nullopt for an attribute that this driver or this card does not know.
std::optional<AttributeBytes> read_attribute(CUgraphNode node, CUkernelNodeAttrID id) {
  AttributeBytes read;
  const CUresult result = driver().cuGraphKernelNodeGetAttribute(node, id, read.value());
  if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_NOT_SUPPORTED) return std::nullopt;
  check_cuda(result, "cuGraphKernelNodeGetAttribute");
  return read;
}

// cuGraphKernelNodeCopyAttributes cannot be used, since it needs both nodes in one context. Only
// values that differ are set, since the driver may refuse to set what it reports for an unset
// attribute.
void copy_attributes(CUgraphNode from, CUgraphNode to) {
  auto updatable = read_attribute(from, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE);
  if (updatable && updatable->value()->deviceUpdatableKernelNode.deviceUpdatable != 0) {
    throw CudaError(CUDA_ERROR_NOT_SUPPORTED, "a node that kernels may update cannot be copied");
  }
  for (const CUkernelNodeAttrID id : node_attributes) {
    std::optional<AttributeBytes> wanted = read_attribute(from, id);
    if (!wanted) continue;
    const std::optional<AttributeBytes> present = read_attribute(to, id);
    if (present && present->bytes == wanted->bytes) continue;
    INFILL_CU(cuGraphKernelNodeSetAttribute, to, id, wanted->value());
  }
}

// Captures the kernels one after another. A node takes its SMs from the stream on which it is
// captured, and keeps them.
OwnedGraph capture_chain(CUstream stream, std::span<const GraphNode> kernels) {
  for (int attempt = 1;; ++attempt) {
    try {
      return capture_graph(stream, [&] {
        for (const GraphNode& kernel : kernels) {
          launch_kernel(kernel.function, kernel.geometry, stream, kernel.arguments, kernel.extra);
        }
      });
    } catch (const CudaError& error) {
      // A device-wide synchronisation on any thread invalidates a capture, so try again.
      if (error.code() != CUDA_ERROR_STREAM_CAPTURE_INVALIDATED || attempt == 3) throw;
    }
  }
}

}  // namespace

OwnedGraphExec rebuild_on(CUstream stream, const GraphNodes& graph, std::size_t first,
                          std::size_t count, const GpuSpec& gpu) {
  const auto kernels = std::span(graph.nodes).subspan(first, count);
  const OwnedGraph rebuilt = capture_chain(stream, kernels);
  const GraphNodes chain = read_nodes(rebuilt.get(), gpu);
  const auto rebuilt_node = [&](std::size_t index) { return &chain.nodes.at(index).handle; };
  for (std::size_t i = 0; i < count; ++i) copy_attributes(kernels[i].handle, *rebuilt_node(i));

  // The capture chained the nodes. Replace that chain with the original graph's edges.
  for (const auto& [places, data] : chain.edges) {
    INFILL_CU(cuGraphRemoveDependencies, rebuilt.get(), rebuilt_node(places.from),
              rebuilt_node(places.to), &data, 1);
  }
  for (const auto& [places, data] : graph.edges) {
    if (places.from < first || places.to >= first + count) continue;
    INFILL_CU(cuGraphAddDependencies, rebuilt.get(), rebuilt_node(places.from - first),
              rebuilt_node(places.to - first), &data, 1);
  }
  return instantiate(rebuilt.get());
}

}  // namespace infill
