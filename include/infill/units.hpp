#pragma once

#include <chrono>
#include <cstdint>

namespace infill {

/// Time on a timeline. Whole nanoseconds keep sums exact and runs reproducible.
using Duration = std::chrono::nanoseconds;

/// Time that results from arithmetic, such as a mean or a prediction.
using Micros = std::chrono::duration<double, std::micro>;
using Seconds = std::chrono::duration<double>;

using Bytes = std::int64_t;
inline constexpr Bytes KiB = 1024;
inline constexpr Bytes MiB = 1024 * KiB;
inline constexpr Bytes GiB = 1024 * MiB;

/// Where a figure comes from.
enum class Source {
  measured,   ///< Timed on the card that it describes.
  predicted,  ///< The output of a model.
  estimated,  ///< From operation and byte counts, or carried over from another card.
};

[[nodiscard]] constexpr const char* to_string(Source source) noexcept {
  switch (source) {
    case Source::measured: return "measured";
    case Source::predicted: return "predicted";
    case Source::estimated: break;
  }
  return "estimated";
}

}  // namespace infill
