#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

struct Unit {
  std::string_view suffix;
  double factor;
};

// The number times its unit's factor; NaN unless the text is exactly those two.
double scaled_value(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view suffix(rest, text.end());
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  const auto unit = std::ranges::find(units, suffix, &Unit::suffix);
  return error == std::errc{} && unit != units.end() ? number * unit->factor : std::nan("");
}

}  // namespace

Duration parse_duration(std::string_view text) {
  constexpr auto units = std::to_array<Unit>(
      {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 6e10}, {"h", 36e11}});
  const double nanos = scaled_value(text, units);
  if (nanos >= 1 && nanos <= 36e11) return Duration(std::llround(nanos));
  throw InputError(fmt::format(
      R"("{}" is not a time from 1ns to 1h. Write it with its unit, like "250us", "2ms" or "10s")",
      printable(text)));
}

Bytes parse_memory(std::string_view text) {
  constexpr auto units = std::to_array<Unit>({{"k", 1e3},
                                              {"M", 1e6},
                                              {"G", 1e9},
                                              {"T", 1e12},
                                              {"Ki", 0x1p10},
                                              {"Mi", 0x1p20},
                                              {"Gi", 0x1p30},
                                              {"Ti", 0x1p40},
                                              {"", 1}});
  const double bytes = scaled_value(text, units);
  if (bytes >= KiB && bytes <= 0x1p50) return std::llround(bytes);
  throw InputError(fmt::format(
      R"("{}" is not an amount of memory from 1Ki to 1024Ti. Write it as Kubernetes does, like )"
      R"("4Gi", "4G" or "400Mi")",
      printable(text)));
}

std::string format_memory(Bytes bytes) {
  for (const auto& [suffix, factor] : {Unit{"Gi", 0x1p30}, {"Mi", 0x1p20}, {"Ki", 0x1p10}}) {
    const double count = static_cast<double>(bytes) / factor;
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
  const double multiple = scaled_value(text, std::to_array<Unit>({{"x", 1}}));
  if (multiple > 0 && multiple <= 1e4) return multiple;
  throw InputError(fmt::format(
      R"("{}" is not a multiple above 0 and up to 10000. Write it like "1.1x")", printable(text)));
}

}  // namespace infill
