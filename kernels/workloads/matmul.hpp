#pragma once

#include "kernels/builder.hpp"

// Device code has no std::array, and its indices are faster in 32 bits.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace infill::kernels::matmul {

/// Multiplies two square row-major matrices, whose side must be a multiple of 32. A block computes
/// one tile at a time, which is 32 columns wide and has a row for each warp. A launch computes the
/// rows whose first value is among its items.
struct Matmul {
  static constexpr int width = 32;
  struct alignas(16) Shared {
    float a[block_threads];
    float b[width * width];
  };

  float* out;
  const float* a;
  const float* b;
  int side;

  [[nodiscard]] int items() const { return side * side; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    const int rows = block.threads() / width;
    const int across = side / width;
    const int top = (block.first() + side - 1) / side;
    const int bottom = (block.end() + side - 1) / side;
    for (int tile = block.index(); tile < across * ((bottom - top + rows - 1) / rows);
         tile += block.count()) {
      multiply(block, shared, top + (tile / across * rows), bottom, tile % across * width);
    }
  }

  template <class Block>
  INFILL_DEVICE void multiply(const Block& block, Shared& shared, int top, int bottom,
                              int left) const {
    typename Block::template Local<float> sum{};
    for (int k = 0; k < side; k += width) {
      block.each_thread([&](int thread) {
        const int row = top + (thread / width);
        shared.a[thread] = row < bottom ? a[(row * side) + k + (thread % width)] : 0;
        for (int i = thread; i < width * width; i += block.threads()) {
          shared.b[i] = b[((k + (i / width)) * side) + left + (i % width)];
        }
      });
      block.each_thread([&](int thread) {
        const float* const row = shared.a + (thread / width * width);
        for (int i = 0; i < width; ++i) {
          sum[thread] = fmaf(row[i], shared.b[(i * width) + (thread % width)], sum[thread]);
        }
      });
    }
    block.each_thread([&](int thread) {
      const int row = top + (thread / width);
      if (row < bottom) out[(row * side) + left + (thread % width)] = sum[thread];
    });
  }
};
INFILL_KERNEL(infill_matmul, Matmul)

inline Floats reference(std::span<const float> a, std::span<const float> b, std::size_t side) {
  return map_runs(a, side, [&](const std::vector<double>& row) { return combine(b, row); });
}

inline void build(Builder& workload, int side) {
  const auto a = workload.input(uniform(side * side, 65521, -1, 1));
  const auto b = workload.input(uniform(side * side, 1021, -1, 1));
  // In each step, a thread fetches one value of `a`, and its block fetches a tile of `b`.
  const double steps = static_cast<double>(side) / Matmul::width;
  const double tile = Matmul::width * Matmul::width;
  workload.elastic(Matmul{workload.output<float>(side * side), a.device, b.device, side},
                   {.registers = 31,
                    .per_item = {12, steps * 42 * access, steps * (l2_cycles + 210)},
                    .per_block = {0, steps * tile * 2 * access, steps * tile * 10}});
  workload.expect([&] { return reference(a.host, b.host, static_cast<std::size_t>(side)); },
                  rounding);
}

/// The matrices' side.
inline constexpr WorkloadSizes sizes{.large = 1024, .small = 128, .tiny = 32};

}  // namespace infill::kernels::matmul
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
