#include "fleet/clock.hpp"

#include <cmath>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/dates.hpp"
#include "base/input/numbers.hpp"
#include "base/text.hpp"

namespace infill::fleet {

std::optional<double> parse_number(std::string_view text) noexcept {
  if (text.starts_with('+')) text.remove_prefix(1);
  return parse_double(text);
}

Time time_at(double seconds) {
  if (!is_in_this_century(Seconds(seconds))) {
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
