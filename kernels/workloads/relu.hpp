#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Replaces negative values by zero, in place. An `mlp` request runs this kernel after each layer.
struct Relu {
  static constexpr const char* name = "infill_relu";
  using Shared = NoSharedMemory;

  float* values;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int i) { values[i] = fmaxf(values[i], 0); });
  }
};

}  // namespace infill::kernels
