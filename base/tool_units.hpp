#pragma once

#include <optional>
#include <string_view>

#include <infill/units.hpp>

// The units in NVIDIA's tools' tables. A value out of range becomes one that a recording counts as
// unusable; an unknown unit gives none.

namespace infill {

/// "ns", "usecond", "ms", ...
[[nodiscard]] std::optional<Duration> time_in(double value, std::string_view unit);

/// "byte/block", "Kbyte", "MB", "KiB", ...; K is 1,000. A tool that prints `step` units at best has
/// rounded the size, so the roundest binary size within that step comes back: 0.049 MB is 49,152.
[[nodiscard]] std::optional<Bytes> bytes_in(double value, std::string_view unit, double step);

/// A count; -1 unless it is whole and from 0 to 2^53.
[[nodiscard]] std::int64_t whole_number(double value) noexcept;

}  // namespace infill
