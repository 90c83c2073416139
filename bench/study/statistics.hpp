#pragma once

#include <optional>
#include <span>

namespace infill {

[[nodiscard]] double mean(std::span<const double> values) noexcept;

/// Returns half the width of the 95% confidence interval of the values' mean, by Student's t.
/// Returns nullopt for fewer than two values.
[[nodiscard]] std::optional<double> margin_of_error(std::span<const double> values) noexcept;

}  // namespace infill
