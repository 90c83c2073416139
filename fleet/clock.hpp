#pragma once

#include <string_view>

#include "fleet/sample.hpp"

namespace infill::fleet {

/// "2026-07-03", "2026-07-03T08:33:53Z", nvidia-smi's two forms, or seconds since 1970.
/// @throws InputError
[[nodiscard]] Time parse_time(std::string_view text);

/// "2026-07-03 08:33:53"
[[nodiscard]] std::string format_date(Time time);

/// Of the whole text; none if that is no number. "NaN" and "+Inf" are numbers.
[[nodiscard]] std::optional<double> parse_number(std::string_view text) noexcept;

/// @throws InputError unless it is from 2001 to 2100.
[[nodiscard]] Time time_at(double seconds);

}  // namespace infill::fleet
