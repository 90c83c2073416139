#include "fleet/clock.hpp"

#include <charconv>
#include <cmath>
#include <string>
#include <vector>

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill::fleet {
namespace {

using Instant = cctz::time_point<cctz::seconds>;

// Returns cctz's formats for the accepted times, each without and with an offset from UTC. A space
// in a format matches any amount of white space, or none, so fields may be padded.
std::vector<std::string> time_formats() {
  std::vector<std::string> formats;
  for (const std::string format : {"%Y/ %m/ %d %H: %M: %E*S",   // nvidia-smi's tables.
                                   "%Y- %m- %dT %H: %M: %E*S",  // ISO 8601.
                                   "%Y- %m- %d %H: %M: %E*S",
                                   "%a %b %d %H: %M: %S %Y",  // `nvidia-smi -q`.
                                   "%Y- %m- %d"}) {
    formats.insert(formats.end(), {format, format + " %Ez"});
  }
  return formats;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) noexcept {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

Time time_at(double seconds) {
  if (!(seconds >= 978'307'200 && seconds < 4'102'444'800)) {
    throw InputError(fmt::format(
        "{} seconds since 1970 is not a time in this century. Check its unit", seconds));
  }
  return static_cast<Time>(std::floor(seconds));
}

Time parse_time(std::string_view text) {
  if (const std::optional<double> seconds = parse_number(text)) return time_at(*seconds);
  static const std::vector<std::string> formats = time_formats();
  const std::string whole(text);
  for (const std::string& format : formats) {
    // cctz reads a year of two digits as one in the first century, which gives a negative time.
    if (Instant time; cctz::parse(format, whole, cctz::utc_time_zone(), &time) && time > Instant())
      return time_at(static_cast<double>(time.time_since_epoch().count()));
  }
  throw InputError(
      fmt::format("\"{}\" is not a time, or names a day or an hour that does not exist. Write it "
                  "like 2026-07-03T08:30:00, with the year first and the seconds",
                  printable(text, 60)));
}

std::string format_date(Time time) {
  return cctz::format("%Y-%m-%d %H:%M:%S", Instant(cctz::seconds(time)), cctz::utc_time_zone());
}

}  // namespace infill::fleet
