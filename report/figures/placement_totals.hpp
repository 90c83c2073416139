#pragma once

#include <cstddef>
#include <optional>

#include "planner/plan.hpp"

namespace infill {

/// Holds a placement's figures, taken over all its GPUs and tenants.
struct PlacementTotals {
  double work_rate = 0;
  double completed_per_s = 0;
  /// The largest ratio of a tenant's p99 latency to its target, or nullopt if no tenant has both.
  std::optional<double> worst_p99_over_target{};
};

[[nodiscard]] PlacementTotals totals_of(const Plan& plan, const Placement& placement);

/// Returns how many fewer GPUs the placement uses than a GPU for each tenant would.
[[nodiscard]] std::ptrdiff_t gpus_saved(const Plan& plan, const Placement& placement);

/// Returns the hourly cost of the placement's GPUs, or nullopt without the price of a GPU-hour.
[[nodiscard]] std::optional<double> cost_per_hour(const Placement& placement,
                                                  std::optional<double> price);

}  // namespace infill
