#pragma once

#include <string>

#include "kernels/check/problem.hpp"

namespace infill::kernels {

/// A digest of a CPU reference. A large workload's reference takes seconds, during which a card
/// would stand idle, so its digest is computed beforehand and kept in kernels/references/.
struct Samples {
  std::size_t size = 0;        ///< The number of values in the whole output.
  Words words;                 ///< The first value, the last, and some scattered between them.
  std::uint64_t checksum = 0;  ///< It covers every value, and counts if the tolerance is 0.
  double tolerance = 0;        ///< If it is not 0, values may be off by this part of `largest`.
  double largest = 0;

  /// Returns a lower bound on the number of wrong values. Where bits must match, any wrong value
  /// counts. Elsewhere one that was not sampled counts only if it is out of range or not a number.
  [[nodiscard]] std::size_t count_wrong(std::span<const std::uint32_t> actual) const;
};

[[nodiscard]] Samples take_samples(const Answer& answer);
[[nodiscard]] std::string serialize_samples(const Samples& samples);

/// Returns the checked-in samples of a workload that `is_large`.
[[nodiscard]] Samples builtin_samples(const Builtin& builtin);

}  // namespace infill::kernels
