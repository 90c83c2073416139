#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/input/input_file.hpp"

// Takes the numbers out of a file of traffic, in any of its formats. traffic_file.cpp works out
// what they mean. Everything here throws `InputError`.

namespace infill {

/// Says what the numbers in a file of traffic are.
enum class ArrivalsAre : std::uint8_t { gaps, times, rates };

/// `Columns` holds the numbers of a file, with what its format and names say about them.
struct Columns {
  /// The gaps or the times. A date is given in seconds since 1970.
  std::vector<double> values{};
  /// The requests a second at each of the times, if the file has those.
  std::vector<double> rates{};
  std::optional<ArrivalsAre> are{};
  /// The seconds in one unit of `values`.
  std::optional<double> unit{};
  bool has_dates = false;
  /// Whether `rates` holds the requests of each interval, and not those of a second.
  bool has_counts = false;
  /// Whether the rows have other columns, which were not read.
  bool has_others = false;

  /// The headings of the columns that `rates` adds up, if they are from a table.
  std::vector<std::string> rate_headings{};

  void add(double value);
};

/// Reads a bare column, a JSON array, a table with a header, JSON lines, or a reply of Prometheus.
/// With `are` as rates, a table's other columns are added up, unless a name marks one as the rate.
[[nodiscard]] Columns read_columns(InputFile& input, std::optional<ArrivalsAre> are);

}  // namespace infill
