#pragma once

#include "kernels/launch/bodies.hpp"

// Device code has no std::array, and its indices are faster in 32 bits.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace infill::kernels {

/// Multiplies two square row-major matrices, whose side must be a multiple of 32. A block computes
/// one tile at a time, which is 32 columns wide and has a row for each warp. A launch computes the
/// rows whose first value is among its items.
struct Matmul {
  static constexpr const char* name = "infill_matmul";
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

}  // namespace infill::kernels
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
