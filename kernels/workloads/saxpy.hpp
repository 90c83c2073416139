#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::saxpy {

/// Computes `out = a * x + y`.
struct Saxpy {
  using Shared = NoSharedMemory;

  float* out;
  const float* x;
  const float* y;
  float a;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int i) { out[i] = fmaf(a, x[i], y[i]); });
  }
};
INFILL_KERNEL(infill_saxpy, Saxpy)

inline Floats reference(float a, std::span<const float> x, std::span<const float> y) {
  Floats out(x.size());
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = std::fma(a, x[i], y[i]);
  return out;
}

inline void build(Builder& workload, int size) {
  const auto x = workload.input(uniform(size, 1021));
  const auto y = workload.input(uniform(size, 65521));
  workload.elastic(Saxpy{workload.output<float>(size), x.device, y.device, 3, size},
                   {.registers = 30, .per_item = {12, 16, dram_cycles}});
  workload.expect([&] { return reference(3, x.host, y.host); });
}

/// The number of values.
inline constexpr WorkloadSizes sizes{.large = 1 << 25, .small = 1 << 16, .tiny = 1000};

}  // namespace infill::kernels::saxpy
