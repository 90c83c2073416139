#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::spmv {

/// Multiplies a sparse matrix in compressed sparse row (CSR) form by the vector `x`.
struct Spmv {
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
INFILL_KERNEL(infill_spmv, Spmv)

inline Floats reference(std::span<const int> starts, std::span<const int> columns,
                        std::span<const float> values, std::span<const float> x) {
  Floats out;
  std::size_t i = 0;
  for (const int end : starts.subspan(1)) {
    double sum = 0;
    for (; i < static_cast<std::size_t>(end); ++i)
      sum += double{values[i]} * x[static_cast<std::size_t>(columns[i])];
    out.push_back(static_cast<float>(sum));
  }
  return out;
}

// The matrix is banded, and has 8 to 24 values in each row.
inline void build(Builder& workload, int size) {
  const auto rows = static_cast<std::size_t>(size);
  const auto starts = workload.input([&] {
    std::vector<int> sums = {0};
    for (std::size_t row = 0; row < rows; ++row)
      sums.push_back(sums.back() + 8 + static_cast<int>((noise(row) >> 8U) % 17));
    return sums;
  });
  const auto columns = workload.input([&] {
    std::vector<int> all;
    for (std::size_t row = 0; row < rows; ++row) {
      while (std::ssize(all) < starts.host[row + 1])
        all.push_back(static_cast<int>((row + (noise(all.size()) >> 22U)) % rows));
    }
    return all;
  });
  const auto values = workload.input(uniform(std::ssize(columns.host), 65521, -1, 1));
  const auto x = workload.input(uniform(size, 1021));
  workload.elastic(
      Spmv{workload.output<float>(size), starts.device, columns.device, values.device, x.device,
           size},
      {.registers = 32,
       .per_item = {140, 48 * 4 * access, dram_cycles + (4 * (dram_cycles + l2_cycles))}});
  workload.expect([&] { return reference(starts.host, columns.host, values.host, x.host); },
                  rounding);
}

/// The number of rows.
inline constexpr WorkloadSizes sizes{.large = 1 << 20, .small = 1 << 14, .tiny = 300};

}  // namespace infill::kernels::spmv
