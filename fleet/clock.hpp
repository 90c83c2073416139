#pragma once

#include <string_view>

#include "fleet/sample.hpp"

namespace infill::fleet {

/// Parses "2026-07-03", "2026-07-03T08:33:53Z", nvidia-smi's "2026/07/03 08:33:53.120" and "Fri Jul
/// 3 08:33:53 2026", or seconds since 1970. A time without an offset is read as UTC. A fraction of
/// a second is dropped, and a leap second counts as the start of the next minute.
/// @throws InputError for any other text, and for a date or time that does not exist.
[[nodiscard]] Time parse_time(std::string_view text);

/// Formats a time in UTC, like "2026-07-03 08:33:53".
[[nodiscard]] std::string format_date(Time time);

/// Parses the whole text as a number, or returns nullopt. "NaN" and "+Inf" count as numbers.
[[nodiscard]] std::optional<double> parse_number(std::string_view text) noexcept;

/// Rounds seconds since 1970 down to a `Time`.
/// @throws InputError unless the time is in the years 2001 to 2099.
[[nodiscard]] Time time_at(double seconds);

}  // namespace infill::fleet
