#pragma once

#include <cstdint>
#include <span>
#include <vector>

// These functions compute on the CPU what the built-in kernels must produce. The references of the
// elastic kernels share no code with those kernels, and sum in doubles.

namespace infill::kernels {

[[nodiscard]] std::vector<float> triad_reference(std::span<const float> b,
                                                 std::span<const float> c);
[[nodiscard]] std::vector<float> quadratic_reference(std::span<const float> in, int steps);
/// `in` must hold whole rings of `block_threads` cells.
[[nodiscard]] std::vector<float> heat_reference(std::span<const float> in, int steps);

[[nodiscard]] std::vector<float> stencil_reference(std::span<const float> in, std::size_t side);
[[nodiscard]] std::vector<float> black_scholes_reference(std::span<const float> price,
                                                         std::span<const float> strike,
                                                         std::span<const float> years);
[[nodiscard]] std::vector<float> matmul_reference(std::span<const float> a,
                                                  std::span<const float> b, std::size_t side);
[[nodiscard]] std::vector<std::uint32_t> histogram_reference(std::span<const std::uint32_t> words);
[[nodiscard]] std::vector<float> spmv_reference(std::span<const int> starts,
                                                std::span<const int> columns,
                                                std::span<const float> values,
                                                std::span<const float> x);
/// `bodies` holds four values for each body: x, y, z and the mass.
[[nodiscard]] std::vector<float> nbody_reference(std::span<const float> bodies);

[[nodiscard]] std::vector<std::uint32_t> sort_reference(std::span<const std::uint32_t> in);
[[nodiscard]] std::vector<std::uint32_t> scan_reference(std::span<const std::uint32_t> in);
[[nodiscard]] std::vector<std::uint32_t> reduce_reference(std::span<const std::uint32_t> in);

/// `weights` holds a square matrix for each layer, and `in` a column for each sample. Both are
/// column-major.
[[nodiscard]] std::vector<float> mlp_reference(std::span<const float> weights,
                                               std::span<const float> in, std::size_t width);

}  // namespace infill::kernels
