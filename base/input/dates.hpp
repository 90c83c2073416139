#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <infill/units.hpp>

namespace infill {

/// Parses "2026-07-03", "2026-07-03T08:33:53.120Z", nvidia-smi's "2026/07/03 08:33:53.120" and "Fri
/// Jul 3 08:33:53 2026", or a web server's "03/Jul/2026:08:33:53 +0200". Returns the seconds since
/// 1970, or nullopt for any other text and for a date that does not exist. A time without an offset
/// is read as UTC, and a leap second counts as the start of the next minute.
[[nodiscard]] std::optional<Seconds> parse_date(std::string_view text);

struct WrittenDate {
  Seconds time;
  bool has_offset = false;  ///< Whether the text said how far it is from UTC.
};

/// Does what `parse_date` does, and also says whether the text had an offset.
[[nodiscard]] std::optional<WrittenDate> parse_written_date(std::string_view text);

/// Converts between UTC and the clocks of one place. Both are given in seconds since 1970, where a
/// clock's reading is what `parse_date` makes of it.
class TimeZone {
 public:
  /// Takes a name such as "UTC" or "Europe/Paris", or "local" for this machine's zone.
  /// @throws InputError for an unknown name.
  explicit TimeZone(const std::string& name = "UTC");

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] Seconds to_clock(Seconds utc) const;
  /// When clocks go back, an hour is read twice. `previous` is the time that the same log gave
  /// last, and decides which of the two is meant.
  [[nodiscard]] Seconds to_utc(Seconds clock, Seconds previous) const;

 private:
  struct Rules;

  std::string name_;
  std::shared_ptr<const Rules> rules_;
};

/// Returns whether these seconds since 1970 are a time in the years 2001 to 2099.
[[nodiscard]] constexpr bool is_in_this_century(Seconds time) noexcept {
  return time.count() >= 978'307'200 && time.count() < 4'102'444'800;
}

/// Formats the seconds since 1970 in UTC, like "2026-07-03 08:33:53".
[[nodiscard]] std::string format_date(Seconds time);

}  // namespace infill
