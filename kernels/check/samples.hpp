#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kernels/check/answer.hpp"

namespace infill::kernels {

/// `Samples` is a digest of a CPU reference's output. A large workload's reference takes seconds,
/// during which a card would stand idle, so its digest may be computed beforehand and kept in
/// kernels/references/. A workload without one is checked in full.
struct Samples {
  std::size_t size = 0;        ///< The number of values in the whole output.
  Words words;                 ///< The first value, the last, and some scattered between them.
  std::uint64_t checksum = 0;  ///< A hash of every value, used only if `tolerance` is 0.
  double tolerance = 0;        ///< The error allowed in each value, as a fraction of `largest`.
  double largest = 0;          ///< The largest magnitude in the output, unless `tolerance` is 0.

  /// Returns a lower bound on the number of wrong values. With a tolerance of 0, any wrong value is
  /// noticed. With another tolerance, a value that was not sampled counts only if it is out of
  /// range or NaN.
  [[nodiscard]] std::size_t count_wrong(std::span<const std::uint32_t> actual) const;
};

[[nodiscard]] Samples take_samples(const Answer& answer);
[[nodiscard]] std::string serialize_samples(const Samples& samples);

/// Returns the checked-in samples of the built-in workload of this name, if it has any.
[[nodiscard]] std::optional<Samples> builtin_samples(std::string_view name);

}  // namespace infill::kernels
