#pragma once

#include <functional>
#include <vector>

#include "fleet/report.hpp"
#include "fleet/samples/sample_store.hpp"

namespace infill::fleet {

struct TallyOptions {
  /// The time without activity after which a process counts as idle.
  Time idle_after = one_hour;
  /// Returns the price of a GPU-hour for a model's name, which may be empty. Unset without prices.
  std::function<std::optional<double>(const std::string&)> price_of{};
  /// Whether the user has said in which zone the logs' local times are.
  bool knows_zone = false;
};

/// Returns the report for all of a finished store's samples and, if it has a split, the reports for
/// before and after that.
/// @throws InputError if the zone is unknown, and logs with and without one contradict each other.
[[nodiscard]] std::vector<FleetReport> tally(const SampleStore& store, const TallyOptions& options);

}  // namespace infill::fleet
