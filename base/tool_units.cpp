#include "base/tool_units.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "base/text.hpp"

namespace infill {

std::int64_t whole_number(double value) noexcept {
  return value >= 0 && value <= 0x1p53 && value == std::floor(value)
             ? static_cast<std::int64_t>(value)
             : -1;
}

std::optional<Duration> time_in(double value, std::string_view unit) {
  static const std::map<std::string, double> nanoseconds = {
      {"ns", 1},        {"nsec", 1},      {"nsecond", 1},   {"us", 1e3},    {"usec", 1e3},
      {"usecond", 1e3}, {"\u00B5s", 1e3}, {"\u03BCs", 1e3}, {"ms", 1e6},    {"msec", 1e6},
      {"msecond", 1e6}, {"s", 1e9},       {"sec", 1e9},     {"second", 1e9}};
  const auto factor = nanoseconds.find(lowercase(unit));
  if (factor == nanoseconds.end()) return std::nullopt;
  return Duration(std::llround(std::clamp(value * factor->second, -4.5e18, 4.5e18)));
}

std::optional<Bytes> bytes_in(double value, std::string_view unit, double step) {
  static const std::map<std::string, double> bytes = {
      {"", 1},     {"b", 1},       {"byte", 1},     {"kb", 1e3}, {"kbyte", 1e3}, {"kib", 0x1p10},
      {"mb", 1e6}, {"mbyte", 1e6}, {"mib", 0x1p20}, {"gb", 1e9}, {"gbyte", 1e9}, {"gib", 0x1p30}};
  const auto factor = bytes.find(lowercase(unit.substr(0, unit.find('/'))));
  if (factor == bytes.end()) return std::nullopt;
  const double size = value * factor->second;
  const bool was_rounded = std::abs((value / step) - std::round(value / step)) < 1e-6;
  for (int power = 20; was_rounded && power > 0; --power) {
    const double round = std::ldexp(std::round(std::ldexp(size, -power)), power);
    if (std::abs(round - size) <= step * factor->second / 2) return whole_number(round);
  }
  return whole_number(std::round(size));
}

}  // namespace infill
