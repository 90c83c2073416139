#pragma once

#include <map>
#include <mutex>

#include "planner/trials/trial.hpp"

namespace infill {

/// A `PlannedGpu` is one GPU of a plan, with the replicas that are placed on it.
struct PlannedGpu {
  std::vector<Outcome> tenants{};
  /// The MIG profile of each of the GPU's instances. It is empty if MIG is off.
  std::vector<std::string> layout{};
  /// Why the GPU does not serve all of its tenants, or empty if it does.
  std::string failure{};
  std::optional<Replica> culprit{};  ///< The replica that `failure` names, if it names one.
  /// The number of GPUs that this entry stands for. It is over 1 for a tenant that takes several,
  /// which has them whole and to itself.
  std::size_t count = 1;
  std::size_t node = 0;
  std::size_t slot = 0;  ///< The index of the GPU, or of the first of several, on its node.

  [[nodiscard]] bool works() const noexcept { return failure.empty(); }
};

/// A `SharingSimulator` predicts whether a set of replicas can share a GPU, by running them on the
/// model. Results are cached, and any thread may call the members.
class SharingSimulator {
 public:
  /// The card must outlive the simulator.
  SharingSimulator(const CardModel& card, const TrialOptions& options);

  /// Returns the simulator for a search. Where there are many kinds of tenant, and so many sets to
  /// try, its trials of several replicas are quick, and this simulator must confirm them.
  [[nodiscard]] const SharingSimulator& for_search() const noexcept {
    return quick_ ? *quick_ : *this;
  }

  [[nodiscard]] const CardModel& card() const noexcept { return card_; }
  [[nodiscard]] const TrialOptions& options() const noexcept { return options_; }
  [[nodiscard]] const TenantSpec& spec(const Replica& replica) const {
    return card_.scenario().tenants[replica.tenant];
  }
  [[nodiscard]] const Need& need(const Replica& replica) const {
    return card_.needs()[replica.tenant];
  }

  /// Returns the fraction of a GPU's time that the replica must have at its peak.
  [[nodiscard]] double load(const Replica& replica) const;

  /// Returns the smallest MPS percentage with which the replica is served alone, or else 100.
  [[nodiscard]] int least_percentage(const Replica& replica) const;

  /// Runs the replicas on the whole card, or on a MIG instance if one is given. A trial of several
  /// stops as soon as one fails, and its figures are then meaningless.
  [[nodiscard]] PlannedGpu run(Sharing sharing, const ReplicaSet& replicas,
                               const MigProfile* instance = nullptr) const;

 private:
  struct CachedTrial {
    std::once_flag is_made;
    TrialResult result;
  };

  [[nodiscard]] std::string memory_failure(Sharing sharing, const ReplicaSet& replicas,
                                           Bytes memory) const;
  [[nodiscard]] PlannedGpu run_sized(const ReplicaSet& replicas) const;
  [[nodiscard]] PlannedGpu run_cached(Setup setup) const;

  const CardModel& card_;
  TrialOptions options_;
  std::unique_ptr<SharingSimulator> quick_;
  // The simulator that makes the trials of a lone replica, which are never quick.
  const SharingSimulator* thorough_ = this;
  mutable std::mutex mutex_;
  mutable std::map<Setup, CachedTrial> cache_;
};

}  // namespace infill
