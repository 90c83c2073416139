#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <infill/units.hpp>

// Reads and formats times and sizes. The `parse_` functions read what users type, and throw an
// `InputError` that shows a valid spelling. `time_in` and `bytes_in` read NVIDIA's tools' tables.

namespace infill {

/// Parses a time from 1 ns to an hour, such as "250us", "1.5ms", "10s" or "2min".
[[nodiscard]] Duration parse_duration(std::string_view text);

/// Parses a time from 1 ms to 366 days, such as "30min", "8h" or "2d".
[[nodiscard]] Duration parse_long_duration(std::string_view text);

/// Parses a Kubernetes quantity from 1Ki to 1024Ti, such as "4Gi" or "500M".
[[nodiscard]] Bytes parse_memory(std::string_view text);

/// Parses a multiple such as "1.1x". Returns nullopt if the text does not end in "x".
[[nodiscard]] std::optional<double> parse_multiple(std::string_view text);

/// Formats a size like "1.5Gi", "600Mi" or "100 bytes". The number is rounded down, so that a user
/// can ask for the amount that a message shows as free.
[[nodiscard]] std::string format_memory(Bytes bytes);

/// Formats a time with three digits, like "850 us", "1.22 ms" or "5.10 s".
[[nodiscard]] std::string format_time(Micros time);

/// Converts a time in a tool's unit, such as "ns" or "usecond". Returns nullopt if the unit is
/// unknown. A value out of range is clamped to one that a recording counts as unusable.
[[nodiscard]] std::optional<Duration> time_in(double value, std::string_view unit);

/// Converts a size in a tool's unit, such as "byte/block", "Kbyte" (1,000 bytes), "MB" or "KiB".
/// The tool rounds sizes to a multiple of `step` units, so the result is the roundest binary size
/// that it would print as `value`: 0.049 MB is 49,152 bytes. Returns nullopt if the unit is
/// unknown, and -1 if the size is out of range.
[[nodiscard]] std::optional<Bytes> bytes_in(double value, std::string_view unit, double step);

/// Converts a count to an integer. Returns -1 unless the count is whole and from 0 to 2^53.
[[nodiscard]] std::int64_t whole_number(double value) noexcept;

}  // namespace infill
