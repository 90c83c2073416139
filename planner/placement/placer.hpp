#pragma once

#include "planner/placement/rules.hpp"

namespace infill {

/// A `Placer` divides replicas among GPUs. Each must be served when it is alone on one. It has two
/// heuristics, because each fails on some mixes. `pack` keeps similar tenants together, which tight
/// targets need. `balance` pairs tenants that need compute with tenants that need memory.
class Placer {
 public:
  using Sets = std::vector<ReplicaSet>;

  struct Division {
    Sets sets;
    std::string why_not_fewer{};
  };

  Placer(const SharingSimulator& simulator, const PlacementRules& rules)
      : simulator_(simulator), rules_(rules) {}

  /// Returns the fewest sets that the search finds. `progress` receives the part that is done.
  [[nodiscard]] Division divide(const ReplicaSet& replicas,
                                const std::function<void(double)>& progress) const;

  /// Spreads the replicas of `sets`, which work, over as many as `count` sets that also work.
  void spread(Sets& sets, std::size_t count) const;

 private:
  [[nodiscard]] Sets pack(ReplicaSet left, const std::function<void(double)>& progress) const;
  [[nodiscard]] Sets balance(ReplicaSet replicas, std::size_t count) const;
  [[nodiscard]] ReplicaSet longest_prefix(const ReplicaSet& replicas, std::size_t guess) const;
  void top_up(ReplicaSet& set, ReplicaSet& left) const;
  [[nodiscard]] std::string failure_of(const Sets& sets) const;
  [[nodiscard]] bool can_join(const ReplicaSet& set, const Replica& replica) const;
  [[nodiscard]] bool clash(const Replica& a, const Replica& b) const;
  [[nodiscard]] double compute(const ReplicaSet& set) const;
  [[nodiscard]] double memory(const ReplicaSet& set) const;
  [[nodiscard]] double fullness(const ReplicaSet& set) const;
  void sort_by_fullness(Sets& sets) const;

  const SharingSimulator& simulator_;
  const PlacementRules& rules_;
  // Caches `rules_.size`, by the tenant and its number of replicas.
  mutable std::map<std::pair<std::size_t, int>, double> sizes_;
};

}  // namespace infill
