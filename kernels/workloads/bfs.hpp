#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::bfs {

inline constexpr unsigned unreached = ~0U;
inline constexpr unsigned levels = 8;

/// Takes one level of a breadth-first search. Each vertex that has not been reached looks through
/// the vertices that lead to it, until it finds one that has. The work is irregular: a vertex has 3
/// to 129 edges, and the last levels have little left to do.
struct Level {
  using Shared = NoSharedMemory;

  unsigned* out;
  const unsigned* distances;
  const int* starts;
  const int* sources;
  int vertices;
  unsigned level;

  [[nodiscard]] int items() const { return vertices; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int vertex) {
      unsigned distance = distances[vertex];
      for (int i = starts[vertex]; distance == unreached && i < starts[vertex + 1]; ++i) {
        if (distances[sources[i]] != unreached) distance = level;
      }
      out[vertex] = distance;
    });
  }
};
INFILL_KERNEL(infill_bfs, Level)

/// Returns each vertex's distance from vertex 0, up to `levels`, by a search with a queue.
inline Words reference(std::span<const int> starts, std::span<const int> sources) {
  std::vector<Words> targets(starts.size() - 1);
  for (std::uint32_t vertex = 0, i = 0; vertex < targets.size(); ++vertex) {
    for (; i < static_cast<std::uint32_t>(starts[vertex + 1]); ++i)
      targets[static_cast<std::size_t>(sources[i])].push_back(vertex);
  }
  Words distances(targets.size(), unreached);
  distances[0] = 0;
  Words queue = {0};
  for (std::size_t next = 0; next < queue.size() && distances[queue[next]] < levels; ++next) {
    for (const std::uint32_t target : targets[queue[next]]) {
      if (distances[target] != unreached) continue;
      distances[target] = distances[queue[next]] + 1;
      queue.push_back(target);
    }
  }
  return distances;
}

inline void build(Builder& workload, int size) {
  const auto vertices = static_cast<std::size_t>(size);
  const auto starts = workload.input([&] {
    std::vector<int> sums = {0};
    for (std::size_t vertex = 0; vertex < vertices; ++vertex)
      sums.push_back(sums.back() + 2 + static_cast<int>(127 / (1 + (noise(vertex) >> 26U))));
    return sums;
  });
  const auto sources = workload.input([&] {
    std::vector<int> all(static_cast<std::size_t>(starts.host.back()));
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = static_cast<int>((noise(i) >> 8U) % vertices);
    return all;
  });
  const auto start = workload.input([&] {
    Words distances(vertices, unreached);
    distances[0] = 0;
    return distances;
  });
  auto* const output = workload.output<unsigned>(size);
  auto* const spare = workload.scratch<unsigned>(size);
  const unsigned* in = start.device;
  for (unsigned level = 1; level <= levels; ++level) {
    unsigned* const out = (levels - level) % 2 == 0 ? output : spare;
    // A vertex has 11 edges on average, but a warp waits for its busiest, which has about 80.
    const double searching = std::exp(-std::pow(11, level - 1) / size);
    workload.elastic(Level{out, in, starts.device, sources.device, size, level},
                     {.registers = 22,
                      .per_item = {12 + (44 * searching), 30 + (80 * searching * 4 * access),
                                   dram_cycles + (80 * searching * l2_cycles)}});
    in = out;
  }
  workload.expect([&] { return reference(starts.host, sources.host); });
}

/// The number of vertices.
inline constexpr WorkloadSizes sizes{.large = 1 << 20, .small = 1 << 13, .tiny = 300};

}  // namespace infill::kernels::bfs
