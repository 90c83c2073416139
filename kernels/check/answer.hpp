#pragma once

#include "kernels/check/data.hpp"

namespace infill::kernels {

/// An `Answer` is an expected output, with the tolerance for matching it.
struct Answer {
  Words words;
  /// The error allowed in each float, as a fraction of the largest magnitude in `words`. With 0,
  /// every bit must match.
  double tolerance = 0;

  [[nodiscard]] std::size_t count_wrong(std::span<const std::uint32_t> actual) const;
};

/// Returns the bytes as words. A last word that they do not fill is padded with 0xFF, as an output
/// is before a request runs.
[[nodiscard]] Words words_of(std::span<const std::byte> bytes);

}  // namespace infill::kernels
