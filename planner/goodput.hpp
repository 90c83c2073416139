#pragma once

#include "planner/placement/rules.hpp"

namespace infill {

/// A `LoadCurve` says how much load some GPUs take under one mode.
struct LoadCurve {
  struct Point {
    double load = 0;             ///< The factor on every rate.
    double p99_over_target = 0;  ///< The worst among the tenants.
  };

  /// The largest factor on every rate at which all tenants are served, without headroom. It is 0 if
  /// none is small enough.
  double goodput = 0;
  /// Points from a low load to just beyond the goodput. There are none if no tenant has a target.
  std::vector<Point> points{};
};

/// A `GoodputSearch` finds load curves on one kind of card. Modes share the trials that they have
/// in common, and any thread may call `find`.
class GoodputSearch {
 public:
  /// The card must outlive the search.
  GoodputSearch(const CardModel& card, const TrialOptions& options)
      : card_(card), options_(options) {}

  /// Searches for the goodput of GPUs that each hold one of the sets. Returns nullopt if a set
  /// cannot be on one GPU at any load, or if the trials had too few requests to tell.
  [[nodiscard]] std::optional<LoadCurve> find(const Mode& mode, const MigLayout& layout,
                                              std::span<const ReplicaSet> sets) const;

 private:
  [[nodiscard]] const SharingSimulator& simulator_at(double load, bool runs_on) const;

  const CardModel& card_;
  TrialOptions options_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<double, bool>, SharingSimulator> simulators_;
};

}  // namespace infill
