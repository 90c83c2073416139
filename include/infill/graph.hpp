#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <infill/kernel_launch.hpp>

struct CUgraph_st;

namespace infill {

class CapturedGraph;

using CudaGraph = CUgraph_st*;  ///< `CUgraph` and `cudaGraph_t`.

/// Device memory whose address is fixed in a graph.
struct Region {
  void* address = nullptr;
  std::size_t bytes = 0;
};

/// Where a graph reads its inputs and leaves its outputs.
struct GraphLayout {
  std::vector<Region> inputs{};
  std::vector<Region> outputs{};
  /// Kept for as long as the graph can run: whatever owns the memory that it uses.
  std::shared_ptr<const void> owner{};
};

/// One request's own buffers: one for each region of the layout, and as large. They are device
/// memory, or pinned host memory; a copy from other memory would hold up every tenant.
struct Buffers {
  std::span<const void* const> inputs{};
  std::span<void* const> outputs{};
  /// If given, nothing is copied before it. It must have been recorded, and last until the request
  /// has ended.
  Event ready = nullptr;
  /// Kept until the request has ended, and then dropped on the tenant's thread.
  std::shared_ptr<const void> owner{};
};

struct GraphInfo {
  /// How many nodes are in each of the pieces that the packer can launch by themselves.
  std::vector<std::size_t> pieces;
  /// Why a graph of several nodes cannot be cut at all; empty if it can.
  std::string uncut_reason;
  /// The uncut graph's time in its warm-up. Before one, it is the sum of `node_times`, if all are
  /// known.
  std::optional<Duration> expected_time{};
  /// The time that the packer assumes for each node, from the warm-up or the profile and from the
  /// runs so far.
  std::vector<std::optional<Duration>> node_times{};
};

/// A captured request of one tenant, ready to be submitted any number of times. Copies share it,
/// any thread may use them, and they may be dropped while requests are under way.
class Graph {
 public:
  [[nodiscard]] GraphInfo info() const;

 private:
  friend class Tenant;
  explicit Graph(std::shared_ptr<CapturedGraph> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<CapturedGraph> graph_;
};

}  // namespace infill
