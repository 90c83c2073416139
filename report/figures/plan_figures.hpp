#pragma once

#include <cstddef>
#include <optional>

#include "planner/plan.hpp"

namespace infill {

inline constexpr double hours_per_month = 730;

/// Holds a placement's figures, taken over all its GPUs and tenants.
struct PlacementTotals {
  double work_rate = 0;
  double completed_per_s = 0;
  /// The largest ratio of a tenant's p99 latency to its target, or nullopt if no tenant has both.
  std::optional<double> worst_p99_over_target{};
  /// How many fewer GPUs the placement has than the one that shares none.
  std::ptrdiff_t gpus_saved = 0;

  // These are for a month, and need a price.
  std::optional<double> cost{};        ///< The cost of the GPUs, with the spares.
  std::optional<double> node_cost{};   ///< The cost of the whole nodes, if their size was given.
  std::optional<double> batch_cost{};  ///< What it would cost to make up for slower batch work.
  std::optional<double> saving{};  ///< The cost of the present fleet, less `cost` and `batch_cost`.
};

[[nodiscard]] PlacementTotals totals_of(const Survey& survey, const Plan& plan,
                                        const Placement& placement);

/// Returns what the present fleet costs in a month, if that is known.
[[nodiscard]] std::optional<double> present_cost(const Survey& survey) noexcept;

/// Returns what the present fleet costs in whole nodes, if their size was given.
[[nodiscard]] std::optional<double> present_node_cost(const Survey& survey) noexcept;

/// Returns "targets missed", "too many GPUs", "untested" or "ok", or null if the card lacks the
/// mode.
[[nodiscard]] const char* verdict_of(const Plan& plan, const ModePlan& mode) noexcept;

/// Returns the requests a second that arrive on average, for all the tenants that have a rate.
[[nodiscard]] double total_rate(const Plan& plan) noexcept;

}  // namespace infill
