#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Reads numbers as tools print them in the user's locale, such as "1,234.5" or "1 234,5".

namespace infill {

enum class DecimalMark : std::uint8_t { point, comma, unknown };

/// Finds a file's decimal mark from the numbers in it that can be read in only one way.
class DecimalMarkVote {
 public:
  /// Counts the text if it is such a number.
  void add(std::string_view text);

  /// Returns the mark that more numbers have, or `unknown` on a tie.
  [[nodiscard]] DecimalMark result() const noexcept;

 private:
  std::int64_t lead_of_points_ = 0;
};

/// Returns the value of a number as programs write it, such as "-1.5e3", "inf" or "NaN". Returns
/// nullopt if the text holds anything else.
[[nodiscard]] std::optional<double> parse_double(std::string_view text) noexcept;

/// Returns a finite number's value. Returns nullopt for any other text, if a thousands separator
/// does not stand between groups of three digits, or if there is a comma and the mark is unknown.
[[nodiscard]] std::optional<double> read_number(std::string_view text, DecimalMark mark);

}  // namespace infill
