#include "base/input/csv.hpp"

#include <algorithm>
#include <array>
#include <new>

#include <csv.h>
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

char delimiter_of(std::string_view line) {
  return std::ranges::max(std::array{',', ';', '\t', '|'}, {},
                          [&](char mark) { return std::ranges::count(line, mark); });
}

// Returns the decimal mark of a table with semicolons, from its first rows. Such a table comes from
// a locale in which 1,234 may be a fraction.
DecimalMark decimal_mark_of(std::string_view rows) {
  DecimalMarkVote vote;
  while (!rows.empty()) {
    const std::string_view cell = rows.substr(0, rows.find_first_of(";\"\r\n"));
    vote.add(trimmed(cell));
    rows.remove_prefix(std::min(rows.size(), cell.size() + 1));
  }
  return vote.result();
}

// Replaces no-break spaces, which text that was copied from a web page has, with plain ones.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break = "\u00A0";
  std::string plain;
  for (std::size_t at = 0; (at = text.find(no_break)) != npos;) {
    plain.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + no_break.size());
  }
  plain += text;
  return plain;
}

// Returns where the first line end at or after `from` lies in the window, or the window's size if
// the file has no more. The byte after it is loaded too, since an LF may follow a CR.
std::size_t find_line_end(InputFile& input, std::size_t from) {
  while (true) {
    const std::string_view text = input.window();
    while (from < text.size() && text[from] != '\n' && text[from] != '\r') ++from;
    if (from + 1 < text.size() || !input.load_more()) return from;
  }
}

// Receives a cell from libcsv. It keeps one cell beyond the limit, for the caller to notice.
void add_cell(void* text, std::size_t length, void* row) {
  auto& cells = *static_cast<std::vector<std::string>*>(row);
  if (cells.size() <= max_cells) cells.emplace_back(static_cast<const char*>(text), length);
}

}  // namespace

void CsvReader::ParserDeleter::operator()(csv_parser* parser) const noexcept {
  csv_free(parser);
  std::default_delete<csv_parser>()(parser);
}

CsvReader::CsvReader(InputFile& input, char delimiter, std::int64_t line)
    : input_(&input),
      parser_(new csv_parser),
      delimiter_(delimiter),
      line_(line),
      next_line_(line) {
  // Unless it is strict, libcsv takes a message like `"x" not found` to open a quoted cell, which
  // then swallows the rows below.
  csv_init(parser_.get(), CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(delimiter));
  csv_set_blk_size(parser_.get(), 64 * KiB);
}

std::optional<CsvReader> CsvReader::find_header(InputFile& input, std::string_view heading,
                                                std::size_t from) {
  constexpr int max_title_lines = 2000;
  std::string_view rest = input.window();
  const std::string wanted = lowercase(heading);
  for (int line = 1; !rest.empty() && line <= max_title_lines; ++line) {
    const std::size_t offset = input.window().size() - rest.size();
    const std::string_view text = take_line(rest);
    const char delimiter = delimiter_of(text);
    if (offset >= from && lowercase(text).find(wanted) != npos) {
      CsvReader reader(input, delimiter, line);
      // If the line ends inside a quoted cell, a closing quote ends that cell.
      if (!reader.split_line(text)) reader.split_line("\"");
      reader.header_ = reader.cells_;
      if (reader.header_.size() > 1 && reader.find(heading)) {
        if (delimiter == ';') reader.mark_ = decimal_mark_of(rest);
        input.consume(offset);
        reader.read_row();
        reader.header_ = reader.cells_;
        return reader;
      }
    }
  }
  return std::nullopt;
}

CsvReader CsvReader::without_header(InputFile& input, std::vector<std::string> names) {
  CsvReader reader(input, delimiter_of(input.window().substr(0, 4096)), 1);
  reader.header_ = std::move(names);
  return reader;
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

// Adds the cells of one line to `cells_`. Returns false if the line ends inside a quoted cell,
// which the next call continues.
bool CsvReader::split_line(std::string_view line) {
  const std::string plain = with_plain_spaces(line);
  std::string_view rest = plain;
  while (true) {
    const std::size_t done =
        csv_parse(parser_.get(), rest.data(), rest.size(), add_cell, nullptr, &cells_);
    if (csv_error(parser_.get()) > CSV_EPARSE) throw std::bad_alloc();
    const bool is_closed = csv_fini(parser_.get(), add_cell, nullptr, &cells_) == 0;
    if (cells_.size() > max_cells)
      fail(fmt::format("it has more than the limit of {} cells", max_cells));
    if (done == rest.size()) return is_closed;

    // libcsv stopped at a stray quote, so the rest of that cell is taken as it stands.
    const std::size_t start = rest.find_last_not_of(' ', done - 1) + 1;
    const std::size_t end = rest.find(delimiter_, done);
    cells_.back() += rest.substr(start, end - start);
    if (end == npos) return true;
    rest.remove_prefix(end + 1);
    if (rest.find_first_not_of(' ') == npos) cells_.emplace_back();
  }
}

// Reads the next row into `cells_`, and returns false at the end of the file. The row stays in the
// window until it is complete, so that the window's limit bounds it.
bool CsvReader::read_row() {
  line_ = next_line_;
  cells_.clear();
  std::size_t start = 0;
  std::size_t end = find_line_end(*input_, 0);
  while (!split_line(input_->window().substr(start, end - start))) {
    if (end == input_->window().size())
      fail("it is cut off inside a quoted cell. Copy or export it again");
    start = end;
    end = find_line_end(*input_, end + 1);
  }
  const std::string_view text = input_->window();
  const std::string_view row = text.substr(0, end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
  has_open_end_ |= end == text.size() && !trimmed(row).empty();
  next_line_ += std::max<std::int64_t>(1, std::ranges::count(row, '\n'));
  input_->consume(row.size());
  return !row.empty();
}

bool CsvReader::next() {
  while (read_row()) {
    const bool is_blank =
        std::ranges::all_of(cells_, [](auto& cell) { return trimmed(cell).empty(); });
    if (!is_blank && !is_note() && cells_ != header_) return true;
  }
  return false;
}

// Returns whether the row is a comment, a footer or a tool's message such as "==PROF== Connected".
bool CsvReader::is_note() const noexcept {
  const auto filled =
      std::ranges::count_if(cells_, [](auto& cell) { return !trimmed(cell).empty(); });
  const std::string_view first = text(0);
  // A spreadsheet's error, such as #DIV/0! or #N/A, stands in a row of data.
  const bool is_error = filled > 1 &&
                        (first == "#N/A" || first.starts_with("###") || first.ends_with('!') ||
                         first.ends_with('?')) &&
                        first.find(' ') == npos;
  // A lone cell that begins with a digit is no note, but a row of data that was cut off.
  return first.starts_with("==") || (first.starts_with('#') && !is_error) ||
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
  const std::optional<double> value = read_number(cell, mark_);
  if (!value && mark_ == DecimalMark::comma)
    refuse("is not a number with a decimal comma, as the file's others are. Export it again");
  if (!value) {
    refuse(
        "is not a number with a decimal point. Export it again under LC_ALL=C, and do not save "
        "it from a spreadsheet with decimal commas");
  }
  if (cell.find("e+") != npos) {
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
