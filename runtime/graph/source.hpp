#pragma once

#include <memory>
#include <string>

#include <infill/graph.hpp>

#include "runtime/cuda/context.hpp"
#include "runtime/graph/nodes.hpp"
#include "runtime/memory/heap.hpp"

namespace infill {

/// A graph as it was captured, with all that it needs to run. It never changes, and every way of
/// cutting it keeps it alive.
struct GraphSource {
  /// The context must be current. The caller keeps `graph`.
  /// @throws InputError, QuotaError, CudaError
  GraphSource(CUgraph graph, GraphLayout regions, std::shared_ptr<TenantHeap> tenant_heap,
              std::shared_ptr<const OwnedStream> tenant_stream, const GpuSpec& gpu);
  GraphSource(const GraphSource&) = delete;
  GraphSource& operator=(const GraphSource&) = delete;
  ~GraphSource();

  /// @throws InputError unless there is a buffer for each region.
  void check(const Buffers& buffers) const;

  std::shared_ptr<TenantHeap> heap;
  std::shared_ptr<const OwnedStream> capture_stream;  ///< It must outlast the layout's owner.
  GraphLayout layout;
  std::shared_ptr<const void> allocations;  ///< The charge for its allocation nodes.
  std::optional<OwnedGraph> clone;          ///< To cut from, if it can be cut.
  GraphNodes content;                       ///< Of the clone, if there is one.
  std::string uncut_reason;
  OwnedGraphExec whole;
};

}  // namespace infill
