#pragma once

#include <filesystem>

#include "bench/traffic/columns.hpp"
#include "bench/traffic/traffic.hpp"

namespace infill {

/// A `TrafficFile` names a file of traffic, with what the scenario says about its numbers.
struct TrafficFile {
  std::filesystem::path path;
  std::optional<ArrivalsAre> are{};
  std::optional<double> unit{};  ///< The seconds in one unit of the numbers.

  friend bool operator==(const TrafficFile&, const TrafficFile&) = default;
};

/// Reads the file, in any of the formats that docs/traffic.md lists.
/// @throws InputError, also for numbers that could be read in two ways.
[[nodiscard]] Traffic read_traffic(const TrafficFile& file);

}  // namespace infill
