#pragma once

#include <string_view>

#include "base/input/dates.hpp"
#include "fleet/sample.hpp"

namespace infill::fleet {

/// Parses a date as `parse_date` does, or seconds since 1970. A fraction of a second is dropped.
/// @throws InputError for any other text, and for a date or time that does not exist.
[[nodiscard]] Time parse_time(std::string_view text);

/// Formats a time in UTC, like "2026-07-03 08:33:53".
[[nodiscard]] inline std::string format_date(Time time) {
  return infill::format_date(std::chrono::seconds(time));
}

/// Parses the whole text as a number, or returns nullopt. "NaN" and "+Inf" count as numbers.
[[nodiscard]] std::optional<double> parse_number(std::string_view text) noexcept;

/// Rounds seconds since 1970 down to a `Time`.
/// @throws InputError unless the time is in the years 2001 to 2099.
[[nodiscard]] Time time_at(double seconds);

}  // namespace infill::fleet
