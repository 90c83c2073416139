#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/input/input_file.hpp"

namespace infill {

/// Reads a table row by row, as a tool wrote it or as a spreadsheet saved it again: with commas,
/// semicolons or tabs, any line ends, and titles above the header.
/// Errors are `InputError`s that name the line.
class CsvReader {
 public:
  /// Starts at the first line that has a cell beginning with `heading`; none if the window has no
  /// such line, and then nothing is consumed.
  [[nodiscard]] static std::optional<CsvReader> find_header(InputFile& input,
                                                            std::string_view heading);

  [[nodiscard]] const std::vector<std::string>& header() const noexcept { return header_; }

  /// The column called `name`, in any case, with or without a unit in brackets after it.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  /// The same for a column that must be there.
  [[nodiscard]] std::size_t column(std::string_view name) const;

  /// Moves to the next row that is not blank, a remark or a tool's message. False at the end.
  bool next();

  /// Trimmed; empty beyond the end of the row.
  [[nodiscard]] std::string_view text(std::size_t column) const noexcept;
  /// Throws if the row has fewer cells, as the last one of a file that is cut off does.
  void require_cells(std::size_t count) const;

  /// None for a cell that is empty or says so. Thousands may be separated. What could be read in
  /// two ways, or has lost digits to a spreadsheet, is refused.
  [[nodiscard]] std::optional<double> number(std::size_t column) const;
  /// The same for a cell that must have a number.
  [[nodiscard]] double required_number(std::size_t column) const;

  [[noreturn]] void fail(std::string_view why) const;

 private:
  CsvReader(InputFile& input, char delimiter, std::int64_t line)
      : input_(&input), delimiter_(delimiter), next_line_(line) {}

  [[nodiscard]] bool is_note() const noexcept;
  bool read_row();
  std::size_t split_row(std::string_view text, bool is_all);

  InputFile* input_;
  char delimiter_;
  std::int64_t next_line_;
  std::int64_t line_ = 0;
  std::vector<std::string> header_;
  std::vector<std::string> cells_;
};

}  // namespace infill
