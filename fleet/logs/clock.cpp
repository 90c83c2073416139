#include "fleet/logs/clock.hpp"

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/numbers.hpp"
#include "base/text.hpp"

namespace infill::fleet {

Time time_at(double seconds) {
  if (!is_in_this_century(Seconds(seconds))) {
    throw InputError(fmt::format(
        "{} seconds since 1970 is not a time in this century. Check its unit", seconds));
  }
  // A double may hold .123 as .1229999, so half a microsecond is added before rounding down.
  return static_cast<Time>((seconds * one_second) + 0.0005);
}

When Clock::read(std::string_view text) {
  if (const std::optional<double> seconds = parse_double(text)) return {time_at(*seconds)};
  const std::optional<WrittenDate> date = parse_written_date(text);
  if (!date) {
    throw InputError(
        fmt::format("\"{}\" is not a time with the year first and the seconds, like "
                    "2026-07-03T08:30:00, or it names a day or an hour that does not exist",
                    printable(text, 60)));
  }
  previous_ = date->has_offset ? date->time : zone_.to_utc(date->time, previous_);
  return {.time = time_at(previous_.count()), .is_local = !date->has_offset};
}

std::string Clock::format(Time time) const {
  return format_date(zone_.to_clock(Seconds(in_seconds(time))));
}

}  // namespace infill::fleet
