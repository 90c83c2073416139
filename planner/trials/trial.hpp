#pragma once

#include "planner/trials/card.hpp"

namespace infill {

/// A `Replica` is one of the `count` instances among which a tenant's requests are dealt.
struct Replica {
  std::size_t tenant = 0;  ///< The tenant's index in the scenario.
  int index = 0;
  int count = 1;

  friend auto operator<=>(const Replica&, const Replica&) = default;
};

using ReplicaSet = std::vector<Replica>;

/// An `Outcome` holds a replica's predicted figures on the GPU where it is placed.
struct Outcome {
  Replica replica{};
  /// The work done, as a fraction of what the unmodified program can do on a whole GPU.
  double share = 0;
  double completed_per_s = 0;
  std::optional<Duration> p50{};
  std::optional<Duration> p99{};
  std::optional<Duration> bound{};  ///< The p99 that it had to keep: its target, less any headroom.
  std::int64_t offered = 0;
  /// Whether the replica meets any target, and keeps up with its rate or, if it always has work,
  /// gets the least share.
  bool is_served = false;
  bool is_tested = true;  ///< Whether any target had enough requests to test it.
  int percentage = 100;   ///< The part of the SMs that MPS allows it.
  /// The index of the replica's instance in the GPU's MIG layout.
  std::optional<std::size_t> instance{};
};

struct TrialOptions {
  /// The part of each target, and of each replica's capacity, that must stay unused.
  double headroom = 0.1;
  /// The share that a tenant which always has work must get.
  double least_share = 0.1;
  /// The number of seeds to pool. By default it grows while the answer is in doubt.
  std::optional<std::size_t> seeds{};
  /// Whether each run lasts the scenario's whole duration, however long that takes.
  bool keeps_duration = false;
  double effort = 1;  ///< The factor on how much each trial may simulate.
  /// Whether trials make only their first few runs, and may leave targets untested.
  bool is_quick = false;
  double load = 1;  ///< The factor on every rate.
  /// Whether a trial of several replicas goes on after one has failed, so that its figures are
  /// meaningful.
  bool runs_on = false;
};

/// A `Setup` says what one trial puts on a card or on a MIG instance.
struct Setup {
  Sharing sharing = Sharing::in_turn;
  const MigProfile* instance = nullptr;
  ReplicaSet replicas{};
  std::vector<int> percentages{};  ///< Each replica's MPS cap, or empty for none.
  double effort = 1;               ///< A further factor on how much it may simulate.

  friend auto operator<=>(const Setup&, const Setup&) = default;
};

struct TrialResult {
  std::vector<Outcome> outcomes{};  ///< In the order of the setup's replicas.
  /// Why one of the replicas is not served, as words that follow its name. It is empty if all
  /// are served.
  std::string flaw{};
  std::size_t culprit = 0;  ///< That replica's index in `outcomes`.
};

/// Runs the setup on the model with several seeds, and judges the pooled runs. "Trials" in
/// docs/planning.md gives the rules.
[[nodiscard]] TrialResult run_trial(const CardModel& card, const Setup& setup,
                                    const TrialOptions& options);

}  // namespace infill
