#pragma once

#include "cli/options/options.hpp"
#include "planner/plan.hpp"

// Checks and converts the options of `plan`. Everything here throws `InputError`.

namespace infill::cli {

[[nodiscard]] PlanOptions chosen_plan_options(const Options& options);

/// Returns the cards that --device names, each once.
[[nodiscard]] std::vector<DeviceFile> chosen_devices(const Options& options);

/// `Prices` holds the prices of a GPU-hour that --price gives, for cards that `plan` knows.
class Prices {
 public:
  explicit Prices(const Options& options);

  [[nodiscard]] std::optional<double> of(const GpuSpec& gpu) const;

  /// Returns whether a card other than this one has a price of its own.
  [[nodiscard]] bool names_other_than(const GpuSpec& gpu) const;

 private:
  std::optional<double> of_any_;
  std::vector<std::pair<GpuSpec, double>> by_card_;
};

}  // namespace infill::cli
