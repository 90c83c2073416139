#pragma once

#include <algorithm>

#include "kernels/builder.hpp"

namespace infill::kernels::mlp {

// A multilayer perceptron: cuBLAS multiplies, and a kernel of ours follows each product.

inline constexpr int layers = 4;

/// Replaces negative values by zero, in place.
struct Relu {
  using Shared = NoSharedMemory;

  float* values;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int i) { values[i] = fmaxf(values[i], 0); });
  }
};
INFILL_KERNEL(infill_relu, Relu)

/// `weights` holds a square matrix for each layer, and `in` a column for each sample. Both are
/// column-major.
inline Floats reference(std::span<const float> weights, std::span<const float> in,
                        std::size_t width) {
  return map_runs(in, width, [&](std::vector<double> values) {
    for (std::size_t first = 0; first < weights.size(); first += width * width) {
      values = combine(weights.subspan(first), values);
      for (double& value : values) value = std::max(value, 0.0);
    }
    return values;
  });
}

inline void build(Builder& workload, int batch) {
  const int width = 4 * batch;
  const std::int64_t square = std::int64_t{width} * width;
  // This bound on the weights keeps the values' magnitude steady from layer to layer.
  const float bound = std::sqrt(6 / static_cast<float>(width));
  const auto weights = workload.input(uniform(layers * square, 1'000'003, -bound, bound));
  const auto input = workload.input(uniform(std::int64_t{width} * batch, std::int64_t{13} * width));
  auto* const output = workload.output<float>(width * batch);
  auto* const spare = workload.scratch<float>(width * batch);

  // cuBLAS chooses its kernel on the card, so the estimate is of one that it often chooses.
  const Geometry tiles{{static_cast<unsigned>((width + 127) / 128 * ((batch + 63) / 64))}, {128}};
  const auto threads = static_cast<double>(tiles.grid.count() * 128);
  const double instructions = 1.25 * static_cast<double>(square) * batch / threads;
  const Estimate product{
      "sgemm_128x64_nn",
      122,
      12544,
      {4.0 * width * (width + (2 * batch)) / threads, instructions, instructions}};
  const float* in = input.device;
  for (int layer = 0; layer < layers; ++layer) {
    float* const out = layer % 2 == 0 ? spare : output;
    const float* const matrix =
        weights.device == nullptr ? nullptr : weights.device + (layer * square);
    workload.call(workload.product(out, matrix, in, width, batch), tiles, product);
    workload.elastic(Relu{out, width * batch}, {.registers = 28, .per_item = {8, 12, l2_cycles}});
    in = out;
  }
  workload.capture();
  workload.expect(
      [&] { return reference(weights.host, input.host, static_cast<std::size_t>(width)); },
      10 * rounding);
}

/// The batch. A layer is four times as wide.
inline constexpr WorkloadSizes sizes{.large = 512, .small = 64, .tiny = 2};

}  // namespace infill::kernels::mlp
