#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/input/input_file.hpp"
#include "base/input/numbers.hpp"

struct csv_parser;

namespace infill {

/// Reads a table row by row, as a tool wrote it or as a spreadsheet saved it again: with commas,
/// semicolons, tabs or bars, any line ends, and titles above the header. libcsv splits the rows.
/// Errors are `InputError`s that name the line.
class CsvReader {
 public:
  /// Returns a reader whose header is the first line with a column called `heading`. Returns
  /// nullopt, and consumes nothing, if the input's window has no such line from byte `from` on.
  [[nodiscard]] static std::optional<CsvReader> find_header(InputFile& input,
                                                            std::string_view heading,
                                                            std::size_t from = 0);

  /// Returns a reader for a table without a header, whose first row is the input's first line.
  [[nodiscard]] static CsvReader without_header(InputFile& input, std::vector<std::string> names);

  [[nodiscard]] const std::vector<std::string>& header() const noexcept { return header_; }

  /// Returns the index of the column called `name`, ignoring case and a unit in brackets after it.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  /// Returns the index of a column as `find` does, but throws if the column is missing.
  [[nodiscard]] std::size_t column(std::string_view name) const;

  /// Moves to the next row of data, past blank rows, comments, tools' messages and repeats of the
  /// header. Returns false at the end of the file.
  bool next();

  /// Makes the current row the header of the rows that follow.
  void take_row_as_header() { header_ = cells_; }

  [[nodiscard]] std::size_t cell_count() const noexcept { return cells_.size(); }
  [[nodiscard]] std::int64_t line() const noexcept { return line_; }
  /// Returns whether the file's last line has been read, and has no line end.
  [[nodiscard]] bool has_open_end() const noexcept { return has_open_end_; }

  /// Returns a cell of the current row, trimmed. A cell beyond the end of the row is empty.
  [[nodiscard]] std::string_view text(std::size_t column) const noexcept;
  /// Throws if the row has fewer than `count` cells, as the last row of a cut-off file does.
  void require_cells(std::size_t count) const;

  /// Returns a cell's number, which may have thousands separators, or nullopt if the cell is empty
  /// or says "N/A" or the like. Throws if the number is ambiguous or a spreadsheet has rounded it.
  /// Only a table with semicolons may have decimal commas.
  [[nodiscard]] std::optional<double> number(std::size_t column) const;
  /// Returns a cell's number as `number` does, but throws if the cell has no value.
  [[nodiscard]] double required_number(std::size_t column) const;

  /// Throws an `InputError` that gives the current row's line and `why`.
  [[noreturn]] void fail(std::string_view why) const;

 private:
  struct ParserDeleter {
    void operator()(csv_parser* parser) const noexcept;
  };

  CsvReader(InputFile& input, char delimiter, std::int64_t line);

  [[nodiscard]] bool is_note() const noexcept;
  bool read_row();
  bool split_line(std::string_view line);

  InputFile* input_;
  std::unique_ptr<csv_parser, ParserDeleter> parser_;
  char delimiter_;
  bool has_open_end_ = false;
  DecimalMark mark_ = DecimalMark::point;
  std::int64_t line_;  // The line on which the current row starts.
  std::int64_t next_line_;
  std::vector<std::string> header_;
  std::vector<std::string> cells_;
};

}  // namespace infill
