#include "node/proxy/memory/sizes.hpp"

#include <cstdlib>
#include <span>

#include "node/proxy/driver.hpp"

namespace infill::proxy {
namespace {

// Packed and compressed formats count as a byte for each channel, which NVML later corrects.
double channel_size(CUarray_format format) noexcept {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    default: return 1;
  }
}

bool has_type(CUgraphNode node, CUgraphNodeType wanted) noexcept {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  return driver::node_type(node, &type) == CUDA_SUCCESS && type == wanted;
}

}  // namespace

Bytes array_size(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept {
  // Such an array gets its memory from `cuMemCreate`, where it is counted.
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool has_layers = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const auto extent = [](std::size_t size, unsigned level) {
    return static_cast<double>(std::max<std::size_t>(size >> level, 1));
  };
  double elements = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 32U); ++level) {
    elements += extent(shape.Width, level) * extent(shape.Height, level) *
                extent(shape.Depth, has_layers ? 0 : level);
  }
  return bytes_of(elements * shape.NumChannels * channel_size(shape.Format));
}

GraphNeed need_of(CUgraph graph) noexcept {
  std::size_t count = 0;
  if (driver::graph_nodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return {};
  auto* const all = static_cast<CUgraphNode*>(std::calloc(count, sizeof(CUgraphNode)));
  if (all == nullptr || driver::graph_nodes(graph, all, &count) != CUDA_SUCCESS) count = 0;
  const std::span nodes(all, count);
  const auto others = std::ranges::partition(
      nodes, [](CUgraphNode node) { return has_type(node, CU_GRAPH_NODE_TYPE_MEM_FREE); });
  GraphNeed need;
  for (CUgraphNode node : others) {
    CUDA_MEM_ALLOC_NODE_PARAMS allocation{};
    if (!has_type(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC) ||
        driver::allocation_of(node, &allocation) != CUDA_SUCCESS)
      continue;
    const bool is_freed = std::any_of(nodes.begin(), others.begin(), [&](CUgraphNode freeing) {
      CUdeviceptr address = 0;
      return driver::freed_by(freeing, &address) == CUDA_SUCCESS && address == allocation.dptr;
    });
    const Bytes bytes = bytes_of(allocation.bytesize);
    if (is_freed) need.passing = std::max(need.passing, bytes);
    if (!is_freed) need.kept = std::min(need.kept + bytes, too_large);
  }
  std::free(static_cast<void*>(all));
  return need;
}

}  // namespace infill::proxy
