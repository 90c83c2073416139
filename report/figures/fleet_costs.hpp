#pragma once

#include <optional>

#include "fleet/usage_counter.hpp"

namespace infill {

/// Converts a fleet report's usage to GPU-hours and money. Every function returns nullopt if the
/// report has no hours, as when it was made from snapshots without times.
struct FleetCosts {
  const fleet::FleetReport& report;
  std::optional<double> price;  ///< The price of a GPU-hour.

  [[nodiscard]] std::optional<double> hours(fleet::Time seconds) const {
    return report.has_hours && report.all.known > 0
               ? std::optional(static_cast<double>(seconds) / 3600)
               : std::nullopt;
  }
  [[nodiscard]] std::optional<double> unoccupied_hours(fleet::Usage usage) const {
    return hours(usage.known - usage.occupied);
  }
  /// Returns the cost of the unoccupied hours, or nullopt if there is no price.
  [[nodiscard]] std::optional<double> cost(fleet::Usage usage) const {
    const std::optional<double> idle = unoccupied_hours(usage);
    return idle && price ? std::optional(*idle * *price) : std::nullopt;
  }
};

}  // namespace infill
