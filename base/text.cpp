#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8cpp/utf8.h>

namespace infill {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// Returns whether a character can command a terminal, break a line or reorder the text around it.
bool is_control(char32_t c) {
  const auto in = [&](char32_t first, char32_t last) { return c >= first && c <= last; };
  return c < 0x20 || in(0x7F, 0x9F) ||  // The ASCII and Latin-1 control characters.
         in(0x2028, 0x2029) ||          // The separators of lines and paragraphs.
         // The rest are marks that change the direction of the text.
         c == 0x061C || in(0x200E, 0x200F) || in(0x202A, 0x202E) || in(0x2066, 0x2069);
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string_view take_line(std::string_view& text) noexcept {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

std::string unknown_name(std::string_view what, std::string_view name,
                         std::span<const std::string_view> known) {
  const std::string wanted = lowercase(name);
  const auto distance = [&](std::string_view candidate) {
    const bool related = wanted.starts_with(candidate) || candidate.starts_with(wanted);
    return related ? std::size_t{0} : edit_distance(wanted, candidate);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const bool near = nearest != known.end() && distance(*nearest) <= (wanted.size() + 1) / 2;
  return fmt::format("unknown {} \"{}\"{} Choose from: {}", what, printable(name),
                     near ? fmt::format("; did you mean \"{}\"?", *nearest) : ".",
                     fmt::join(known, ", "));
}

std::string printable(std::string_view text, std::size_t width) {
  const std::string valid = valid_utf8(text);
  std::string result;
  std::size_t cut = 0;
  std::size_t characters = 0;
  for (auto at = valid.begin(); at != valid.end(); ++characters) {
    if (characters + 3 == width) cut = result.size();
    if (characters == width) return result.substr(0, cut) + "...";
    const char32_t c = utf8::next(at, valid.end());
    utf8::append(is_control(c) ? U'?' : c, result);
  }
  return result;
}

std::string valid_utf8(std::string_view text) { return utf8::replace_invalid(text); }

std::size_t count_characters(std::string_view text) {
  const std::string valid = valid_utf8(text);
  return static_cast<std::size_t>(utf8::distance(valid.begin(), valid.end()));
}

}  // namespace infill
