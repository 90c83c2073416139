#include "base/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

enum class Quantity : std::uint8_t { time, size, multiple };

struct Unit {
  using Spellings = std::vector<std::string_view>;

  Quantity quantity;
  double factor;  // The unit's value in nanoseconds or bytes.
  // The spellings that users may type. Case matters, and sizes follow Kubernetes, which reads
  // "400m" as 0.4 bytes and refuses "4GB".
  Spellings typed;
  // The spellings in the tables of NVIDIA's tools, in lower case.
  Spellings exported;
};

// Returns the factor of the unit that has `spelling` in the given column of the table.
std::optional<double> unit_factor(Quantity quantity, Unit::Spellings Unit::* column,
                                  std::string_view spelling) {
  using enum Quantity;
  static const std::vector<Unit> units = {
      {time, 1, {"ns"}, {"ns", "nsec", "nsecond"}},
      {time, 1e3, {"us", "\u00B5s"}, {"us", "usec", "usecond", "\u00B5s", "\u03BCs"}},
      {time, 1e6, {"ms"}, {"ms", "msec", "msecond"}},
      {time, 1e9, {"s"}, {"s", "sec", "second"}},
      {time, 6e10, {"min"}, {}},
      {time, 36e11, {"h"}, {}},
      {time, 864e11, {"d"}, {}},
      {size, 1, {""}, {"", "b", "byte"}},
      {size, 1e3, {"k"}, {"kb", "kbyte"}},
      {size, 1e6, {"M"}, {"mb", "mbyte"}},
      {size, 1e9, {"G"}, {"gb", "gbyte"}},
      {size, 1e12, {"T"}, {}},
      {size, 0x1p10, {"Ki"}, {"kib"}},
      {size, 0x1p20, {"Mi"}, {"mib"}},
      {size, 0x1p30, {"Gi"}, {"gib"}},
      {size, 0x1p40, {"Ti"}, {}},
      {multiple, 1, {"x"}, {}}};
  for (const Unit& unit : units) {
    if (unit.quantity == quantity && std::ranges::count(unit.*column, spelling) > 0)
      return unit.factor;
  }
  return std::nullopt;
}

// Returns the number times its unit's factor, or NaN unless the text is a number and a unit.
double typed_value(std::string_view text, Quantity quantity) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view suffix(rest, text.end());
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  const auto factor = unit_factor(quantity, &Unit::typed, suffix);
  return error == std::errc{} && factor ? number * *factor : std::nan("");
}

}  // namespace

Duration parse_duration(std::string_view text) {
  const double nanos = typed_value(text, Quantity::time);
  if (nanos >= 1 && nanos <= 36e11) return Duration(std::llround(nanos));
  throw InputError(fmt::format(
      R"("{}" is not a time from 1ns to 1h. Write it with its unit, like "250us", "2ms" or "10s")",
      printable(text)));
}

Duration parse_long_duration(std::string_view text) {
  const double nanos = typed_value(text, Quantity::time);
  if (nanos >= 1e6 && nanos <= 366 * 864e11) return Duration(std::llround(nanos));
  throw InputError(fmt::format(
      R"("{}" is not a time from 1ms to 366d. Write it with its unit, like "15s", "30min", "8h" or "2d")",
      printable(text)));
}

Bytes parse_memory(std::string_view text) {
  const double bytes = typed_value(text, Quantity::size);
  if (bytes >= KiB && bytes <= 0x1p50) return std::llround(bytes);
  throw InputError(fmt::format(
      R"("{}" is not an amount of memory from 1Ki to 1024Ti. Write it as Kubernetes does, like )"
      R"("4Gi", "4G" or "400Mi")",
      printable(text)));
}

std::string format_memory(Bytes bytes) {
  for (const auto& [suffix, factor] : {std::pair("Gi", GiB), {"Mi", MiB}, {"Ki", KiB}}) {
    const double count = static_cast<double>(bytes) / static_cast<double>(factor);
    if (count >= 1) return fmt::format("{}{}", std::floor(count * 100) / 100, suffix);
  }
  return fmt::format("{} bytes", bytes);
}

std::string format_time(Micros time) {
  double value = time.count();
  const char* unit = "us";
  for (const char* larger : {"ms", "s"}) {
    if (std::abs(value) < 999.5) break;
    value /= 1000;
    unit = larger;
  }
  const int decimals = (std::abs(value) < 9.995 ? 1 : 0) + (std::abs(value) < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

std::optional<double> parse_multiple(std::string_view text) {
  if (!text.ends_with('x')) return std::nullopt;
  const double multiple = typed_value(text, Quantity::multiple);
  if (multiple > 0 && multiple <= 1e4) return multiple;
  throw InputError(fmt::format(
      R"("{}" is not a multiple above 0 and up to 10000. Write it like "1.1x")", printable(text)));
}

std::optional<Duration> time_in(double value, std::string_view unit) {
  const auto factor = unit_factor(Quantity::time, &Unit::exported, lowercase(unit));
  if (!factor) return std::nullopt;
  return Duration(std::llround(std::clamp(value * *factor, -4.5e18, 4.5e18)));
}

std::optional<Bytes> bytes_in(double value, std::string_view unit, double step) {
  const auto factor =
      unit_factor(Quantity::size, &Unit::exported, lowercase(unit.substr(0, unit.find('/'))));
  if (!factor) return std::nullopt;
  const double size = value * *factor;
  const bool was_rounded = std::abs((value / step) - std::round(value / step)) < 1e-6;
  for (int power = 20; was_rounded && power > 0; --power) {
    const double round = std::ldexp(std::round(std::ldexp(size, -power)), power);
    if (std::abs(round - size) <= step * *factor / 2) return whole_number(round);
  }
  return whole_number(std::round(size));
}

std::int64_t whole_number(double value) noexcept {
  return value >= 0 && value <= 0x1p53 && value == std::floor(value)
             ? static_cast<std::int64_t>(value)
             : -1;
}

}  // namespace infill
