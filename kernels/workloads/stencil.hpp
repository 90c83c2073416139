#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Computes one Jacobi step of a five-point stencil on a square. Cells on the edge keep their
/// values.
struct Stencil {
  static constexpr const char* name = "infill_stencil";
  using Shared = NoSharedMemory;

  float* out;
  const float* in;
  int side;

  [[nodiscard]] int items() const { return side * side; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int i) {
      const int row = i / side;
      const int column = i % side;
      const bool is_edge = row == 0 || row == side - 1 || column == 0 || column == side - 1;
      out[i] =
          is_edge ? in[i] : 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
    });
  }
};

}  // namespace infill::kernels
