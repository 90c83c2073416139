#pragma once

#include <string_view>

#include "base/input/dates.hpp"
#include "fleet/samples/sample.hpp"

namespace infill::fleet {

/// Reads and writes times in one time zone.
class Clock {
 public:
  explicit Clock(TimeZone zone = TimeZone()) : zone_(std::move(zone)) {}

  [[nodiscard]] const TimeZone& zone() const noexcept { return zone_; }

  /// Parses a date as `parse_date` does, or seconds since 1970. A date without an offset is in the
  /// clock's zone. An hour that the zone has twice is the first of the two, until times go back.
  /// @throws InputError for any other text, and for a date or time that does not exist.
  [[nodiscard]] When read(std::string_view text);

  /// Returns the time that `read` finds.
  [[nodiscard]] Time time_of(std::string_view text) { return read(text).time.value_or(0); }

  /// Formats a time like "2026-07-03 08:33:53".
  [[nodiscard]] std::string format(Time time) const;

 private:
  TimeZone zone_;
  Seconds previous_{};
};

/// Converts seconds since 1970 to a `Time`.
/// @throws InputError unless the time is in the years 2001 to 2099.
[[nodiscard]] Time time_at(double seconds);

[[nodiscard]] constexpr double in_seconds(Time time) noexcept {
  return static_cast<double>(time) / one_second;
}

}  // namespace infill::fleet
