#pragma once

#include "bench/study/report.hpp"

namespace infill {

struct Study {
  std::vector<std::string> policies;  ///< As `Platform::open` takes them.
  std::size_t seeds = 1;              ///< The scenario's, and those after it.
  bool tune = false;
  bool goodput = false;
  /// Beyond `seeds`, rounds are added until the noise is low or there are this many.
  std::size_t most_seeds = 0;
  /// Told now and then, by any thread but one at a time, about what part is done.
  std::function<void(double)> progress{};
};

/// Runs each tenant alone, and then all of them under each policy, with the same arrivals.
[[nodiscard]] Report run_scenario(const Scenario& scenario, const Platform& platform,
                                  const Study& study);

/// Every two tenants by themselves, under each policy.
[[nodiscard]] std::vector<std::vector<PolicyReport>> study_pairs(
    ScenarioRunner& runner, const std::vector<std::string>& policies);

/// The model's figures for what was measured: the same tenants, settings and seeds.
[[nodiscard]] Report predict_again(const Scenario& scenario, const Report& measured,
                                   std::function<void(double)> progress = {});

}  // namespace infill
