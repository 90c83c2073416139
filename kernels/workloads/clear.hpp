#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Sets `out` to zero. A `histogram` request runs this kernel first, to empty its bins.
struct Clear {
  static constexpr const char* name = "infill_clear";
  using Shared = NoSharedMemory;

  unsigned* out;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int i) { out[i] = 0; });
  }
};

}  // namespace infill::kernels
