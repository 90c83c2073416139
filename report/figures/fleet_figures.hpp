#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fleet/logs/clock.hpp"
#include "fleet/report.hpp"

namespace infill {

/// The result of `infill fleet`, with what the user asked to see of it.
struct FleetResult {
  /// The report for the whole period and, after --split, those for before and after the split.
  std::vector<fleet::FleetReport> reports;
  fleet::Clock clock{};
  bool is_by_label = false;  ///< Whether --by was given.
  std::size_t top = 0;       ///< The number of owners that a page lists, or 0 for all.
  std::vector<std::string> warnings{};

  /// Returns the owners that the page and the CSV file list.
  [[nodiscard]] std::span<const fleet::OwnerRow> list() const {
    return is_by_label ? reports[0].owners : reports[0].workloads;
  }
};

/// A `fleet::Usage` in GPU-hours and money. What the logs or the prices do not give is nullopt.
struct FleetFigures {
  FleetFigures(const fleet::FleetReport& report, const fleet::Usage& usage);

  std::optional<double> hours;
  std::optional<double> unoccupied;
  std::optional<double> free;
  std::optional<double> unused;
  std::optional<double> held_idle;
  std::optional<double> working;
  std::optional<double> unjudged;
  std::optional<double> wasted;
  std::optional<double> unoccupied_cost;
  std::optional<double> free_cost;
  std::optional<double> wasted_cost;
};

/// Converts GPU-milliseconds to GPU-hours, if the report has hours.
[[nodiscard]] std::optional<double> gpu_hours(const fleet::FleetReport& report, double time);

/// Returns the hosts of an owner's GPUs, each once. With `or_logs`, the log stands in for a host
/// that is unknown.
[[nodiscard]] std::vector<std::string> hosts_of(const fleet::FleetReport& report,
                                                const fleet::OwnerRow& owner, bool or_logs);
/// Returns the models of an owner's GPUs, each once.
[[nodiscard]] std::vector<std::string> cards_of(const fleet::FleetReport& report,
                                                const fleet::OwnerRow& owner);

/// Returns "give back", "ask for fewer" or "share", or nothing if the owner need do nothing.
[[nodiscard]] std::string_view action_of(const fleet::OwnerRow& owner);
/// Returns the action with its reason, such as "ask for fewer: it uses 1 of 4".
[[nodiscard]] std::string advice_for(const fleet::OwnerRow& owner);

}  // namespace infill
