#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <infill/units.hpp>

// Each parser throws InputError with a spelling that would do.

namespace infill {

/// "250us", "1.5ms", "10s", "2min"
[[nodiscard]] Duration parse_duration(std::string_view text);

/// A Kubernetes quantity of at least 1Ki, with its suffix: "4Gi", "500M"
[[nodiscard]] Bytes parse_memory(std::string_view text);

/// "1.5Gi", "600Mi", "100 bytes". It rounds down, so that an amount which is left can be asked for.
[[nodiscard]] std::string format_memory(Bytes bytes);

/// Formats a time with three digits, like "850 us", "1.22 ms" or "5.10 s".
[[nodiscard]] std::string format_time(Micros time);

/// "1.1x"; none if the text does not end in x.
[[nodiscard]] std::optional<double> parse_multiple(std::string_view text);

}  // namespace infill
