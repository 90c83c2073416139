#pragma once

#include <optional>
#include <span>

namespace infill {

[[nodiscard]] double mean(std::span<const double> values) noexcept;

/// Returns half the width of the 95% confidence interval of the values' mean, by Student's t.
/// Returns nullopt for fewer than two values.
[[nodiscard]] std::optional<double> margin_of_error(std::span<const double> values) noexcept;

/// A `Mean` sums up a figure over several kernels or mixes.
struct Mean {
  double value = 0;
  std::optional<double>
      margin{};  ///< The `margin_of_error`, from how the figure varies among them.
  double least = 0;
  std::size_t count = 0;
};

/// These return nullopt if there are no values.
[[nodiscard]] std::optional<Mean> mean_of(std::span<const double> values) noexcept;
[[nodiscard]] std::optional<Mean> geometric_mean_of(std::span<const double> values);

}  // namespace infill
