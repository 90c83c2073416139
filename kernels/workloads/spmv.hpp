#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Multiplies a sparse matrix in compressed sparse row (CSR) form by the vector `x`.
struct Spmv {
  static constexpr const char* name = "infill_spmv";
  using Shared = NoSharedMemory;

  float* out;
  const int* starts;
  const int* columns;
  const float* values;
  const float* x;
  int rows;

  [[nodiscard]] int items() const { return rows; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int row) {
      float sum = 0;
      for (int i = starts[row]; i < starts[row + 1]; ++i) sum = fmaf(values[i], x[columns[i]], sum);
      out[row] = sum;
    });
  }
};

}  // namespace infill::kernels
