#include "base/input/csv.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t max_cells = 100'000;

bool has_name(std::string_view cell, std::string_view name) {
  return lowercase(trimmed(cell.substr(0, cell.find_first_of("([")))) == lowercase(name);
}

// "1,234,567.5" without its separators. None if one of them does not stand between groups of three.
std::optional<std::string> without_separators(std::string_view text) {
  constexpr std::array<std::string_view, 5> separators = {",", "'", " ", "\u202F", "\u2019"};
  std::string plain;
  while (!text.empty()) {
    const auto* const separator =
        std::ranges::find_if(separators, [&](auto mark) { return text.starts_with(mark); });
    if (separator == separators.end()) {
      plain += text.front();
      text.remove_prefix(1);
      continue;
    }
    text.remove_prefix(separator->size());
    const bool follows_a_group = !plain.empty() && plain != "0" && plain.find('.') == npos;
    if (!follows_a_group || std::min(text.find_first_not_of("0123456789"), text.size()) != 3) {
      return std::nullopt;
    }
  }
  return plain;
}

}  // namespace

std::optional<CsvReader> CsvReader::find_header(InputFile& input, std::string_view heading) {
  constexpr int max_title_lines = 2000;
  std::string_view rest = input.window();
  const std::string wanted = lowercase(heading);
  for (int line = 1; !rest.empty() && line <= max_title_lines; ++line) {
    const std::string_view text = rest.substr(0, rest.find_first_of("\r\n"));
    const char delimiter = std::ranges::max(std::array{',', ';', '\t', '|'}, {}, [&](char mark) {
      return std::ranges::count(text, mark);
    });
    if (lowercase(text).find(wanted) != npos) {
      CsvReader reader(input, delimiter, line);
      reader.split_row(text, true);
      reader.header_ = reader.cells_;
      if (reader.header_.size() > 1 && reader.find(heading)) {
        input.consume(input.window().size() - rest.size());
        reader.next_line_ = line;
        reader.read_row();
        reader.header_ = reader.cells_;
        return reader;
      }
    }
    rest.remove_prefix(text.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
  }
  return std::nullopt;
}

std::optional<std::size_t> CsvReader::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(header_, [&](auto& cell) { return has_name(cell, name); });
  return found == header_.end() ? std::nullopt
                                : std::optional<std::size_t>(found - header_.begin());
}

std::size_t CsvReader::column(std::string_view name) const {
  if (const auto found = find(name)) return *found;
  throw InputError(
      fmt::format("it has no column \"{}\". Export it again, with all its columns", name));
}

// Returns the row's length with its line end, or npos if `text` does not hold all of it.
std::size_t CsvReader::split_row(std::string_view text, bool is_all) {
  cells_.assign(1, {});
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool is_last = i + 1 == text.size();
    if (is_last && !is_all) return npos;  // What a quote or a CR means depends on what follows.
    if (c == '"' && quoted && !is_last && text[i + 1] == '"') {
      cells_.back() += text[i++];
    } else if (c == '"' && (quoted || trimmed(cells_.back()).empty())) {
      quoted = !quoted;
    } else if (text.substr(i).starts_with("\u00A0")) {  // As in text that was copied from a page.
      cells_.back() += ' ';
      ++i;
    } else if (quoted || (c != delimiter_ && c != '\n' && c != '\r')) {
      cells_.back() += c;
    } else if (c != delimiter_) {
      return i + (text.substr(i).starts_with("\r\n") ? 2 : 1);
    } else if (cells_.emplace_back(); cells_.size() > max_cells) {
      fail(fmt::format("it has more than the limit of {} cells", max_cells));
    }
  }
  return is_all && !quoted ? text.size() : npos;
}

bool CsvReader::read_row() {
  line_ = next_line_;
  std::size_t length = split_row(input_->window(), false);
  while (length == npos && input_->load_more()) length = split_row(input_->window(), false);
  if (length == npos) length = split_row(input_->window(), true);
  if (length == npos) fail("it is cut off inside a quoted cell. Copy or export it again");
  next_line_ +=
      std::max<std::int64_t>(1, std::ranges::count(input_->window().substr(0, length), '\n'));
  input_->consume(length);
  return length > 0;
}

bool CsvReader::next() {
  while (read_row()) {
    const bool is_blank =
        std::ranges::all_of(cells_, [](auto& cell) { return trimmed(cell).empty(); });
    if (!is_blank && !is_note() && cells_ != header_) return true;
  }
  return false;
}

bool CsvReader::is_note() const noexcept {
  const auto filled =
      std::ranges::count_if(cells_, [](auto& cell) { return !trimmed(cell).empty(); });
  const std::string_view first = text(0);
  // A row of data that is cut off in its first cell begins with a digit.
  return first.starts_with("==") || first.starts_with('#') ||
         (filled == 1 && !first.empty() && (first.front() < '0' || first.front() > '9'));
}

std::string_view CsvReader::text(std::size_t column) const noexcept {
  return column < cells_.size() ? trimmed(cells_[column]) : std::string_view();
}

void CsvReader::require_cells(std::size_t count) const {
  if (cells_.size() < count)
    fail("the row ends early. If the file is cut off, copy or export it again");
}

std::optional<double> CsvReader::number(std::size_t column) const {
  const std::string cell = lowercase(text(column));
  if (cell.empty() || cell == "none" || cell == "n/a" || cell == "nan" || cell == "-")
    return std::nullopt;

  const auto refuse = [&](std::string_view why) {
    fail(fmt::format("\"{}\" in column \"{}\" {}", printable(text(column), 40),
                     printable(header_.at(column), 60), why));
  };
  // Semicolons mean a locale in which 1,234 may be a fraction.
  const auto plain =
      delimiter_ == ';' && cell.find(',') != npos ? std::nullopt : without_separators(cell);
  const std::string digits = plain.value_or("");
  const char* const end = digits.data() + digits.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (stop != end || error != std::errc{} || !std::isfinite(value)) {
    refuse(
        "is not a number with a decimal point. Export it again under LC_ALL=C, and do not save "
        "it from a spreadsheet with decimal commas");
  }
  if (digits.find("e+") != npos) {
    refuse("has lost digits, as when a spreadsheet saves long numbers. Use the original export");
  }
  return value;
}

double CsvReader::required_number(std::size_t column) const {
  if (const auto value = number(column)) return *value;
  fail(fmt::format("column \"{}\" has no number. If the file is cut off, copy or export it again",
                   printable(header_.at(column), 60)));
}

void CsvReader::fail(std::string_view why) const {
  throw InputError(fmt::format("line {}: {}", line_, why));
}

}  // namespace infill
