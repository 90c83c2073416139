#pragma once

#include "runtime/graph/nodes.hpp"

namespace infill {

/// Rebuilds `count` kernel nodes, from index `first` on, as a graph that runs on the SMs of
/// `stream`. The nodes keep their attributes and the edges between them. Nothing is run.
/// @throws CudaError
[[nodiscard]] OwnedGraphExec rebuild_on(CUstream stream, const GraphNodes& graph, std::size_t first,
                                        std::size_t count, const GpuSpec& gpu);

}  // namespace infill
