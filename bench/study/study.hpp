#pragma once

#include "bench/study/report.hpp"

namespace infill {

/// A `Study` says which runs to make of a scenario.
struct Study {
  /// The policies to compare, as `Platform::open` takes them.
  std::vector<std::string> policies;
  /// The number of consecutive seeds, starting from the scenario's own.
  std::size_t seeds = 1;
  /// Whether to search for each baseline's best settings.
  bool tune = false;
  /// Whether to search for each policy's goodput.
  bool goodput = false;
  /// If this is not 0, more seeds are run until the noise is low or there are this many.
  std::size_t most_seeds = 0;
  /// A callback that periodically receives the estimated fraction done. Any thread may call it, but
  /// only one at a time.
  std::function<void(double)> progress{};
};

/// Runs each tenant alone, and then all of them under each policy, with the same arrivals.
[[nodiscard]] Report run_scenario(const Scenario& scenario, const Platform& platform,
                                  const Study& study);

/// Runs each pair of tenants without the others, under each policy.
[[nodiscard]] std::vector<MixReport> study_pairs(ScenarioRunner& runner,
                                                 const std::vector<std::string>& policies);

/// Repeats a measured study on the model, with the same tenants, settings and seeds.
[[nodiscard]] Report predict_again(const Scenario& scenario, const Report& measured,
                                   std::function<void(double)> progress = {});

}  // namespace infill
