#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <infill/gpu.hpp>

namespace infill {

/// Formats a share as a whole percentage: 0.41 becomes "41%".
[[nodiscard]] std::string percent(double share);

/// Formats a number with two decimals, like "0.41".
[[nodiscard]] std::string ratio(double value);

[[nodiscard]] std::string time_or_dash(std::optional<Duration> time);

/// Formats a change in a time, like "+1.20 ms" or "-850 us".
[[nodiscard]] std::string signed_time(Micros change);

/// Formats a value and its margin of error, like "0.41 +-0.02", or returns "-" if there is no
/// value.
[[nodiscard]] std::string with_margin(std::optional<double> value, std::optional<double> margin,
                                      std::string (*format)(double));

/// Formats an amount in whole units, like "$12,400" or, for a currency code, "12,400 EUR".
[[nodiscard]] std::string money(double amount, std::string_view currency);

/// Returns a report's first line, which says whether its figures were measured, and on which card.
[[nodiscard]] std::string describe_source(std::string_view source, const GpuSpec& gpu);

}  // namespace infill
