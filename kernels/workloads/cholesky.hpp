#pragma once

#include <algorithm>
#include <array>

#include "kernels/builder.hpp"

// Device code has no std::array, and its indices are faster in 32 bits.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace infill::kernels::cholesky {

/// Solves many small symmetric systems (A + `shift` I) x = b by Cholesky's method. A thread keeps a
/// whole matrix in its registers, so those limit how many blocks an SM holds.
///
/// `in` holds the lower triangle of A, row by row, and then b. The systems' values of one entry lie
/// side by side, in `out` too.
struct Cholesky {
  static constexpr int order = 10;
  static constexpr int entries = order * (order + 1) / 2;
  static constexpr float shift = 12;  // It makes any A with entries in [-1, 1] positive definite.
  using Shared = NoSharedMemory;

  float* out;
  const float* in;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int system) { solve<Block>(system); });
  }

  // An array stays in registers only if all the loops over it are unrolled. b is taken as one more
  // row of the matrix, so that factoring it also solves L y = b.
  template <class Block>
  INFILL_DEVICE void solve(int system) const {
    float l[order + 1][order];  // The factor L, with the reciprocals of its diagonal.
    INFILL_UNROLL(order + 1)
    for (int i = 0; i <= order; ++i) {
      INFILL_UNROLL(order)
      for (int j = 0; j < order; ++j) {
        if (j > i) continue;
        float sum = in[(((i * (i + 1) / 2) + j) * count) + system];
        INFILL_UNROLL(order)
        for (int k = 0; k < j; ++k) sum = fmaf(-l[i][k], l[j][k], sum);
        l[i][j] = i == j ? Block::inverse_root(sum + shift) : sum * l[j][j];
      }
    }
    float* const x = l[order];
    INFILL_UNROLL(order)
    for (int i = order - 1; i >= 0; --i) {
      INFILL_UNROLL(order)
      for (int k = i + 1; k < order; ++k) x[i] = fmaf(-l[k][i], x[k], x[i]);
      out[(i * count) + system] = x[i] *= l[i][i];
    }
  }
};
INFILL_KERNEL(infill_cholesky, Cholesky)

/// Solves the same systems by Gauss and Seidel's iteration, which the large diagonal makes quick.
inline Floats reference(std::span<const float> in) {
  constexpr std::size_t order = Cholesky::order;
  const std::size_t count = in.size() / (Cholesky::entries + order);
  Floats out(order * count);
  for (std::size_t system = 0; system < count; ++system) {
    std::array<double, Cholesky::entries + order> values{};
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = in[(i * count) + system];
    const auto a = [&](std::size_t i, std::size_t j) {
      return values[(std::max(i, j) * (std::max(i, j) + 1) / 2) + std::min(i, j)];
    };
    std::array<double, order> x{};
    for (int pass = 0; pass < 12; ++pass) {
      for (std::size_t i = 0; i < order; ++i) {
        double rest = a(order, i);
        for (std::size_t j = 0; j < order; ++j) rest -= j == i ? 0 : a(i, j) * x[j];
        x[i] = rest / (a(i, i) + Cholesky::shift);
      }
    }
    for (std::size_t i = 0; i < order; ++i) out[(i * count) + system] = static_cast<float>(x[i]);
  }
  return out;
}

inline void build(Builder& workload, int size) {
  const auto in =
      workload.input(uniform((Cholesky::entries + Cholesky::order) * size, 65521, -1, 1));
  workload.elastic(Cholesky{workload.output<float>(Cholesky::order * size), in.device, size},
                   {.registers = 80, .per_item = {300, 350 + (75 * access), 3 * dram_cycles}});
  workload.expect([&] { return reference(in.host); }, rounding);
}

/// The number of systems.
inline constexpr WorkloadSizes sizes{.large = 1 << 19, .small = 1 << 13, .tiny = 100};

}  // namespace infill::kernels::cholesky
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
