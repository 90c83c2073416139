#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Computes `out = a * x + y`.
struct Saxpy {
  static constexpr const char* name = "infill_saxpy";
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

}  // namespace infill::kernels
