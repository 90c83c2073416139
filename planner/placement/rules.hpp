#pragma once

#include <functional>

#include "planner/trials/sharing_simulator.hpp"

namespace infill {

/// `PlacementRules` say how replicas fit on a GPU under one mode of sharing.
struct PlacementRules {
  const Mode* mode = nullptr;
  /// Returns the result of putting these replicas together on one GPU.
  std::function<PlannedGpu(const ReplicaSet&)> put_on_one_gpu;
  /// Returns roughly the fraction of a GPU that a replica takes.
  std::function<double(const Replica&)> size;

  /// Returns whether `size` is a part of the GPU that the replica has to itself.
  [[nodiscard]] bool has_fixed_parts() const noexcept {
    return (mode->uses_mig && mode->is_exclusive) || mode->sharing == Sharing::sized_mps;
  }
  /// Returns whether each set needs a trial of its own, so that a search can try only a few. MIG
  /// instances are mostly tried one by one.
  [[nodiscard]] bool needs_trials() const noexcept {
    return !mode->uses_mig && !mode->is_exclusive;
  }
};

/// Returns the mode's rules. `layout` fixes the instances of every MIG card, unless it is empty.
/// The mode and the simulator must outlive the rules.
[[nodiscard]] PlacementRules rules_for(const Mode& mode, const SharingSimulator& simulator,
                                       const MigLayout& layout);

/// Returns whether the two replicas must be on different nodes, as `min_replicas` asks.
[[nodiscard]] inline bool stay_apart(const Replica& a, const Replica& b,
                                     const Scenario& scenario) noexcept {
  return a.tenant == b.tenant &&
         std::max(a.index, b.index) < scenario.tenants[a.tenant].min_replicas;
}

}  // namespace infill
