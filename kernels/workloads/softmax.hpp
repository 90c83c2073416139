#pragma once

#include "kernels/builder.hpp"

// Device code has no std::array, and its indices are faster in 32 bits.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace infill::kernels::softmax {

/// Takes the softmax of each row of a matrix. A block is one warp, which takes one row at a time,
/// so an SM runs out of block slots with half of its threads unused. A launch computes the rows
/// whose first lane is among its items.
struct Softmax {
  static constexpr int lanes = 32;
  static constexpr int width = 256;
  struct Shared {
    float largest[lanes];
    float sums[lanes];
  };

  float* out;
  const float* in;
  int rows;

  [[nodiscard]] int items() const { return rows * lanes; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    for (int row = ((block.first() + lanes - 1) / lanes) + block.index(); row * lanes < block.end();
         row += block.count()) {
      normalise(block, shared, in + (row * width), out + (row * width));
    }
  }

  template <class Block>
  INFILL_DEVICE static void normalise(const Block& block, Shared& shared, const float* from,
                                      float* to) {
    block.each_thread([&](int lane) {
      float most = from[lane];
      for (int i = lane + lanes; i < width; i += lanes) most = fmaxf(most, from[i]);
      shared.largest[lane] = most;
    });
    typename Block::template Local<float> most{};
    block.each_thread([&](int lane) {
      most[lane] = shared.largest[0];
      for (const float each : shared.largest) most[lane] = fmaxf(most[lane], each);
      float sum = 0;
      for (int i = lane; i < width; i += lanes) sum += expf(from[i] - most[lane]);
      shared.sums[lane] = sum;
    });
    block.each_thread([&](int lane) {
      float sum = 0;
      for (const float each : shared.sums) sum += each;
      for (int i = lane; i < width; i += lanes) to[i] = expf(from[i] - most[lane]) / sum;
    });
  }
};
INFILL_KERNEL(infill_softmax, Softmax)

inline Floats reference(std::span<const float> in, std::size_t width) {
  return map_runs(in, width, [](std::vector<double> row) {
    double sum = 0;
    for (double& value : row) sum += value = std::exp(value);
    for (double& value : row) value /= sum;
    return row;
  });
}

inline void build(Builder& workload, int rows) {
  const auto in = workload.input(uniform(rows * Softmax::width, 1021, -4, 4));
  workload.elastic(Softmax{workload.output<float>(rows * Softmax::width), in.device, rows},
                   {.registers = 31, .per_item = {64, 300 + (50 * access), dram_cycles + 600}},
                   Softmax::lanes);
  workload.expect([&] { return reference(in.host, Softmax::width); }, rounding);
}

/// The number of rows.
inline constexpr WorkloadSizes sizes{.large = 1 << 16, .small = 1 << 9, .tiny = 5};

}  // namespace infill::kernels::softmax
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
