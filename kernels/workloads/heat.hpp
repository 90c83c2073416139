#pragma once

#include <algorithm>

#include "kernels/builder.hpp"

// Device code has no std::array, and its indices are faster in 32 bits.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace infill::kernels::heat {

INFILL_HOST_DEVICE inline float step(float left, float centre, float right) {
  return fmaf(0.25F, left, fmaf(0.25F, right, 0.5F * centre));
}

/// This latency-bound kernel has a small grid, in which each block diffuses heat around its own
/// ring of cells. The steps cannot overlap, so more SMs would not help.
struct Heat {
  static constexpr int cells = block_threads;
  struct Shared {
    float rings[2][cells];  // With two copies, one barrier for each step is enough.
  };

  float* out;
  const float* in;
  int count;
  int steps;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    const int first = block.index() * cells;
    typename Block::template Local<float> heat{};
    block.each_thread([&](int cell) { shared.rings[0][cell] = heat[cell] = in[first + cell]; });
    for (int done = 0; done < steps; ++done) {
      const float* const ring = shared.rings[done % 2];
      block.each_thread([&](int cell) {
        heat[cell] = step(ring[(cell + cells - 1) % cells], heat[cell], ring[(cell + 1) % cells]);
        shared.rings[(done + 1) % 2][cell] = heat[cell];
      });
    }
    block.each_thread([&](int cell) { out[first + cell] = heat[cell]; });
  }
};
INFILL_KERNEL(infill_heat, Heat)

/// `in` must hold whole rings of `block_threads` cells.
inline Floats reference(std::span<const float> in, int steps) {
  Floats heat(in.begin(), in.end());
  Floats next(in.size());
  for (int done = 0; done < steps; ++done) {
    for (std::size_t i = 0; i < heat.size(); ++i) {
      const std::size_t ring = i - (i % block_threads);
      next[i] = step(heat[ring + ((i + block_threads - 1) % block_threads)], heat[i],
                     heat[ring + ((i + 1) % block_threads)]);
    }
    heat.swap(next);
  }
  return heat;
}

inline void build(Builder& workload, int blocks) {
  const int launches = std::min(4, blocks);
  const int steps = blocks > 2 ? 2048 : 4;
  const int count = blocks * Heat::cells;
  const auto start = workload.input(uniform(count, 1021));
  auto* const output = workload.output<float>(count);
  auto* const spare = workload.scratch<float>(count);
  // A step is a shared store, a barrier, a shared load and three dependent operations.
  const Estimate estimate{.registers = 19, .per_item = {8, 3.0 * steps, 64.0 * steps}};
  // Each launch carries on from the one before, so the result also shows that they ran in order.
  const float* in = start.device;
  for (int left = launches; left > 0; --left) {
    float* const out = left % 2 == 1 ? output : spare;
    workload.fixed(Heat{out, in, count, steps}, estimate);
    in = out;
  }
  workload.expect([&] { return reference(start.host, steps * launches); });
}

/// The number of rings.
inline constexpr WorkloadSizes sizes{.large = 8, .tiny = 2};

}  // namespace infill::kernels::heat
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
