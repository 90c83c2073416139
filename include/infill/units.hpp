#pragma once

#include <chrono>
#include <cstdint>

namespace infill {

/// A length of time, or a position on a timeline. Whole nanoseconds keep sums exact and runs
/// reproducible.
using Duration = std::chrono::nanoseconds;

/// Fractional times, for the results of arithmetic such as a mean or a prediction.
using Micros = std::chrono::duration<double, std::micro>;
using Seconds = std::chrono::duration<double>;

/// An amount of memory. Write one with the constants below, as in `4 * GiB`.
using Bytes = std::int64_t;
inline constexpr Bytes KiB = 1024;
inline constexpr Bytes MiB = 1024 * KiB;
inline constexpr Bytes GiB = 1024 * MiB;

/// Where a figure comes from.
enum class Source {
  /// The figure was timed on the card that it describes.
  measured,
  /// The figure is the output of a model.
  predicted,
  /// The figure comes from operation and byte counts, or was carried over from another card.
  estimated,
};

/// Returns "measured", "predicted" or "estimated".
[[nodiscard]] constexpr const char* to_string(Source source) noexcept {
  switch (source) {
    case Source::measured: return "measured";
    case Source::predicted: return "predicted";
    case Source::estimated: break;
  }
  return "estimated";
}

}  // namespace infill
