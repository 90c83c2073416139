#pragma once

#include <optional>
#include <span>

namespace infill {

[[nodiscard]] double mean(std::span<const double> values) noexcept;

/// Half the width of the 95% confidence interval of their mean, by Student's t. None for fewer
/// than two.
[[nodiscard]] std::optional<double> margin_of_error(std::span<const double> values) noexcept;

}  // namespace infill
