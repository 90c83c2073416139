#pragma once

#include "planner/placement/rules.hpp"

namespace infill {

/// A `LoadCurve` says how much load some GPUs take under one mode.
struct LoadCurve {
  struct Point {
    double load = 0;             ///< The factor on every rate.
    double p99_over_target = 0;  ///< The worst among the tenants.

    friend bool operator==(const Point&, const Point&) = default;
  };

  /// The largest factor on every rate at which all tenants are served, without headroom. It is 0 if
  /// none is small enough.
  double goodput = 0;
  /// Points from a low load to just beyond the goodput. There are none if no tenant has a target.
  std::vector<Point> points{};

  friend bool operator==(const LoadCurve&, const LoadCurve&) = default;
};

/// Searches for the goodput of GPUs that each hold one of the sets. Returns nullopt if a set cannot
/// be on one GPU at any load, or if the trials had too few requests to tell.
[[nodiscard]] std::optional<LoadCurve> find_load_curve(const SharingSimulator& simulator,
                                                       const Mode& mode, const MigLayout& layout,
                                                       std::span<const ReplicaSet> sets);

}  // namespace infill
