#include "base/input/dates.hpp"

#include <vector>

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

// Returns cctz's formats for the accepted times, each without and with an offset from UTC. A space
// in a format matches any amount of white space, or none, so fields may be padded.
std::vector<std::string> date_formats() {
  std::vector<std::string> formats;
  for (const std::string format : {"%Y/ %m/ %d %H: %M: %E*S",   // nvidia-smi's tables.
                                   "%Y- %m- %dT %H: %M: %E*S",  // ISO 8601.
                                   "%Y- %m- %d %H: %M: %E*S",
                                   "%a %b %d %H: %M: %S %Y",  // `nvidia-smi -q`.
                                   "%d/%b/%Y:%H:%M:%E*S",     // Web servers' logs.
                                   "%Y- %m- %d"}) {
    formats.insert(formats.end(), {format, format + " %Ez"});
  }
  return formats;
}

// Returns whether the text has a number of over five digits, other than a fraction. As a year, that
// would overflow the time in cctz.
bool has_huge_number(std::string_view text) {
  int digits = 0;
  bool is_fraction = false;
  for (const char letter : text) {
    const bool is_digit = letter >= '0' && letter <= '9';
    digits = is_digit ? digits + 1 : 0;
    if (!is_digit) is_fraction = letter == '.';
    if (digits > 5 && !is_fraction) return true;
  }
  return false;
}

}  // namespace

std::optional<Seconds> parse_date(std::string_view text) {
  const std::optional<WrittenDate> date = parse_written_date(text);
  return date ? std::optional(date->time) : std::nullopt;
}

std::optional<WrittenDate> parse_written_date(std::string_view text) {
  if (has_huge_number(text)) return std::nullopt;
  static const std::vector<std::string> formats = date_formats();
  // A file has millions of dates in one format, so the one that fitted last is tried first.
  thread_local std::size_t last = 0;
  const std::string whole(text);
  for (std::size_t i = 0; i < formats.size(); ++i, last = (last + 1) % formats.size()) {
    // Microseconds hold any year of four digits, which nanoseconds do not.
    cctz::time_point<std::chrono::microseconds> time;
    // cctz reads a year of two digits as one in the first century, which gives a negative time.
    if (cctz::parse(formats[last], whole, cctz::utc_time_zone(), &time) &&
        time.time_since_epoch().count() > 0)
      return WrittenDate{time.time_since_epoch(), formats[last].ends_with('z')};
  }
  return std::nullopt;
}

struct TimeZone::Rules {
  cctz::time_zone zone;
};

TimeZone::TimeZone(const std::string& name) : name_(name) {
  cctz::time_zone zone;
  if (name == "local") {
    zone = cctz::local_time_zone();
  } else if (!cctz::load_time_zone(name, &zone)) {
    throw InputError(fmt::format(
        "\"{}\" is not a time zone. Name it like UTC or America/Los_Angeles, or write `local`",
        printable(name, 60)));
  }
  rules_ = std::make_shared<const Rules>(Rules{zone});
}

Seconds TimeZone::to_clock(Seconds utc) const {
  const cctz::time_point<cctz::seconds> time(std::chrono::floor<cctz::seconds>(utc));
  return utc + Seconds(rules_->zone.lookup(time).offset);
}

Seconds TimeZone::to_utc(Seconds clock, Seconds previous) const {
  const cctz::seconds whole = std::chrono::floor<cctz::seconds>(clock);
  const auto found = rules_->zone.lookup(cctz::civil_second(1970) + whole.count());
  const bool is_second_time = found.kind == cctz::time_zone::civil_lookup::REPEATED &&
                              found.pre.time_since_epoch() + std::chrono::minutes(1) < previous;
  return (is_second_time ? found.post : found.pre).time_since_epoch() + (clock - whole);
}

std::string format_date(Seconds time) {
  return cctz::format("%Y-%m-%d %H:%M:%S",
                      cctz::time_point<cctz::seconds>(std::chrono::floor<cctz::seconds>(time)),
                      cctz::utc_time_zone());
}

}  // namespace infill
