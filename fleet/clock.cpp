#include "fleet/clock.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>

#include <fmt/format.h>

#include <infill/error.hpp>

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
  const std::string whole(text);
  for (const char* const form : {"%Y/%m/%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S",
                                 "%a %b %d %H:%M:%S %Y", "%Y-%m-%d"}) {
    std::tm parts{};
    const char* rest = ::strptime(whole.c_str(), form, &parts);
    if (rest == nullptr || parts.tm_year < 100) continue;
    if (*rest == '.') rest += 1 + std::strspn(rest + 1, "0123456789");
    if (*rest != '\0') rest = ::strptime(rest, "%z", &parts);
    const long offset = parts.tm_gmtoff;
    if (rest != nullptr && *rest == '\0')
      return time_at(static_cast<double>(::timegm(&parts) - offset));
  }
  throw InputError(
      fmt::format("\"{}\" is not a time. Write it like 2026-07-03T08:30:00, with the year first",
                  printable(text, 60)));
}

std::string format_date(Time time) {
  std::tm parts{};
  const std::time_t seconds = time;
  ::gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

}  // namespace infill::fleet
