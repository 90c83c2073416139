#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::stencil {

/// Computes one Jacobi step of a five-point stencil on a square. Cells on the edge keep their
/// values.
struct Stencil {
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
INFILL_KERNEL(infill_stencil, Stencil)

inline Floats reference(std::span<const float> in, std::size_t side) {
  Floats out(in.begin(), in.end());
  for (std::size_t row = 1; row + 1 < side; ++row) {
    for (std::size_t i = (row * side) + 1; i + 1 < (row + 1) * side; ++i) {
      out[i] = static_cast<float>(
          (double{in[i - side]} + in[i - 1] + in[i] + in[i + 1] + in[i + side]) / 5);
    }
  }
  return out;
}

inline void build(Builder& workload, int side) {
  const int cells = side * side;
  const auto in = workload.input(uniform(cells, 65521));
  workload.elastic(Stencil{workload.output<float>(cells), in.device, side},
                   {.registers = 32, .per_item = {8, 50, dram_cycles + 100}});
  workload.expect([&] { return reference(in.host, static_cast<std::size_t>(side)); }, rounding);
}

/// The square's side.
inline constexpr WorkloadSizes sizes{.large = 6144, .small = 256, .tiny = 30};

}  // namespace infill::kernels::stencil
