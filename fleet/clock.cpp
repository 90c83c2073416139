#include "fleet/clock.hpp"

#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/dates.hpp"
#include "base/text.hpp"

namespace infill::fleet {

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
  if (const std::optional<Seconds> date = parse_date(text)) return time_at(date->count());
  throw InputError(
      fmt::format("\"{}\" is not a time, or names a day or an hour that does not exist. Write it "
                  "like 2026-07-03T08:30:00, with the year first and the seconds",
                  printable(text, 60)));
}

}  // namespace infill::fleet
