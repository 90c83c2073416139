#include "base/input/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "base/text.hpp"

namespace infill {
namespace {

// Returns the number without its thousands separators, and with a decimal point.
std::optional<std::string> plain_number(std::string_view text, DecimalMark mark) {
  if (mark == DecimalMark::unknown && mentions(text, {","})) return std::nullopt;
  const std::array<std::string_view, 6> separators = {
      mark == DecimalMark::comma ? "." : ",", "'", " ", "\u00A0", "\u202F", "\u2019"};
  std::string plain;
  while (!text.empty()) {
    const auto* const separator =
        std::ranges::find_if(separators, [&](auto each) { return text.starts_with(each); });
    if (separator == separators.end()) {
      plain += text.front() == ',' ? '.' : text.front();
      text.remove_prefix(1);
      continue;
    }
    text.remove_prefix(separator->size());
    const bool follows_a_group = !plain.empty() && plain != "0" && !mentions(plain, {"."});
    if (!follows_a_group || std::min(text.find_first_not_of("0123456789"), text.size()) != 3)
      return std::nullopt;
  }
  return plain;
}

}  // namespace

void DecimalMarkVote::add(std::string_view text) {
  if (text.find_first_of(".,") == std::string_view::npos) return;
  lead_of_points_ += read_number(text, DecimalMark::point) ? 1 : 0;
  lead_of_points_ -= read_number(text, DecimalMark::comma) ? 1 : 0;
}

DecimalMark DecimalMarkVote::result() const noexcept {
  if (lead_of_points_ == 0) return DecimalMark::unknown;
  return lead_of_points_ > 0 ? DecimalMark::point : DecimalMark::comma;
}

std::optional<double> parse_double(std::string_view text) noexcept {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<double> read_number(std::string_view text, DecimalMark mark) {
  const std::optional<double> value = parse_double(plain_number(text, mark).value_or(""));
  return value && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace infill
