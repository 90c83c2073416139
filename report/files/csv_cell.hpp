#pragma once

#include <string>

namespace infill {

/// Returns `text` as a cell of a CSV file, which a spreadsheet shows as text.
[[nodiscard]] inline std::string csv_cell(std::string text) {
  // A spreadsheet would run a cell that begins with one of these as a formula.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace infill
