#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

// These functions help the built-in workloads to make their inputs and to check their outputs.

namespace infill::kernels {

using Floats = std::vector<float>;
/// `Words` holds the bit patterns of floats or of integers.
using Words = std::vector<std::uint32_t>;

/// The tolerance for a kernel that sums in floats where its reference sums in doubles.
inline constexpr double rounding = 1e-4;

/// Returns a pseudo-random word for each index.
[[nodiscard]] std::uint32_t noise(std::size_t index);

/// Returns a function that makes `count` pseudo-random words.
[[nodiscard]] std::function<Words()> random_words(std::int64_t count);

/// Returns a function that makes pseudo-random values which repeat every `period`, so that a
/// reference can cache its results. Give the period an odd prime factor, so that no block's slice
/// equals the next block's.
[[nodiscard]] std::function<Floats()> uniform(std::int64_t count, std::int64_t period,
                                              float low = 0, float high = 1);

/// Applies `compute` to each run of `width` inputs, and concatenates the outputs. A run that
/// repeats is computed only once.
[[nodiscard]] Floats map_runs(
    std::span<const float> in, std::size_t width,
    const std::function<std::vector<double>(std::vector<double>)>& compute);

/// Returns the row vector `factors` times the square row-major `matrix`.
[[nodiscard]] std::vector<double> combine(std::span<const float> matrix,
                                          const std::vector<double>& factors);

}  // namespace infill::kernels
