#pragma once

#include "planner/placement/rules.hpp"

namespace infill {

/// A `Replication` says how many replicas a tenant has under one mode.
struct Replication {
  int count = 1;
  /// Whether each replica has whole cards to itself. That is so if the tenant takes several, if its
  /// memory is unknown, or if nothing smaller serves it.
  bool has_whole_cards = false;
};

/// Returns the fewest replicas that could keep up with the tenant's peak, with headroom.
/// @throws InputError if those are more than a plan can hold.
[[nodiscard]] int replicas_to_keep_up(const SharingSimulator& simulator, std::size_t tenant,
                                      Sharing sharing);

/// Adds replicas until each is served when it has a GPU to itself. If no number is enough, as when
/// even a request that never waits misses the target, the tenant gets enough to keep up.
[[nodiscard]] Replication replicate(const SharingSimulator& simulator, const PlacementRules& rules,
                                    std::size_t tenant);

/// Returns the result of giving the replica its cards to itself, without MIG.
[[nodiscard]] PlannedGpu put_on_whole_cards(const SharingSimulator& simulator, const Mode& mode,
                                            const Replica& replica);

}  // namespace infill
