#include "planner/placement/mig_rules.hpp"

#include <numeric>

#include <fmt/format.h>

namespace infill {
namespace {

constexpr const char* too_many = "their instances would not fit on one card";

// A `MigPlacer` puts a set of replicas on the MIG instances of one card.
class MigPlacer {
 public:
  MigPlacer(const SharingSimulator& simulator, MigLayout layout, bool is_time_sliced)
      : simulator_(simulator), layout_(std::move(layout)), is_time_sliced_(is_time_sliced) {
    // The layout points into the table of MIG profiles, so this puts the smallest instance first.
    std::ranges::sort(layout_);
  }

  PlannedGpu operator()(const ReplicaSet& replicas) const {
    PlannedGpu apart =
        layout_.empty() ? choose_layout(replicas) : assign_to_layout(replicas, layout_, false);
    if (apart.works() || !is_time_sliced_ || replicas.size() == 1) return apart;
    if (!layout_.empty()) return assign_to_layout(replicas, layout_, true);
    for (const MigProfile& profile : simulator_.card().mig()) {
      // A profile with one instance a card would be plain time-slicing.
      if (profile.starts.size() == 1) break;
      apart = assign_to_layout(replicas, filled_with(profile), true);
      if (apart.works()) break;
    }
    return apart;
  }

  // Returns the smallest MIG profile that serves the replica, or the largest if no profile does.
  [[nodiscard]] const MigProfile& smallest_for(const Replica& replica) const {
    const auto found =
        std::ranges::find_if(simulator_.card().mig(),
                             [&](const MigProfile& profile) { return serves(profile, replica); });
    return found == simulator_.card().mig().end() ? simulator_.card().mig().back() : *found;
  }

 private:
  [[nodiscard]] bool serves(const MigProfile& profile, const Replica& replica) const {
    return simulator_.run(Sharing::in_turn, {replica}, &profile).works();
  }

  // Gives each replica its own instance, of the smallest size that serves it, and then grows the
  // instances.
  [[nodiscard]] PlannedGpu choose_layout(const ReplicaSet& replicas) const {
    MigLayout layout;
    std::vector<ReplicaSet> per_instance;
    for (const Replica& replica : replicas) {
      layout.push_back(&smallest_for(replica));
      per_instance.push_back({replica});
    }
    if (!is_legal(layout)) return {.failure = too_many};
    // The slices that are left over go to the replicas in turn.
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t i = 0; i < layout.size(); ++i) has_grown |= grow(layout, i, replicas[i]);
    }
    return run(layout, per_instance);
  }

  // Enlarges instance `i` to the next size that fits and serves the replica. Returns false if it
  // cannot.
  bool grow(MigLayout& layout, std::size_t i, const Replica& replica) const {
    const MigProfile* const before = layout[i];
    for (const MigProfile& larger : simulator_.card().mig()) {
      layout[i] = &larger;
      if (larger.compute_slices > before->compute_slices && is_legal(layout) &&
          serves(larger, replica))
        return true;
    }
    layout[i] = before;
    return false;
  }

  // Assigns replicas to the instances of `layout`, the most demanding replica first. Each gets the
  // smallest free instance that serves it. With `may_share`, each gets the serving instance that
  // has the least load for its size.
  [[nodiscard]] PlannedGpu assign_to_layout(ReplicaSet replicas, const MigLayout& layout,
                                            bool may_share) const {
    std::ranges::stable_sort(replicas, std::greater(), [&](const Replica& replica) {
      return std::pair(&smallest_for(replica), simulator_.load(replica));
    });
    std::vector<ReplicaSet> per_instance(layout.size());
    std::vector<double> loads(layout.size());
    std::vector<std::size_t> order(layout.size());
    std::iota(order.begin(), order.end(), 0);
    for (const Replica& replica : replicas) {
      const std::size_t best = std::ranges::min(order, {}, [&](std::size_t i) {
        return std::tuple(
            !serves(*layout[i], replica),
            may_share ? (loads[i] + simulator_.load(replica)) / layout[i]->gpu.sms : 0,
            per_instance[i].size());
      });
      if (!may_share && !per_instance[best].empty()) return {.failure = too_many};
      per_instance[best].push_back(replica);
      loads[best] += simulator_.load(replica);
    }
    return run(layout, per_instance);
  }

  [[nodiscard]] PlannedGpu run(const MigLayout& layout,
                               const std::vector<ReplicaSet>& per_instance) const {
    PlannedGpu gpu{.layout = names_of(layout)};
    for (std::size_t i = 0; i < layout.size() && gpu.works(); ++i) {
      if (per_instance[i].empty()) continue;
      const PlannedGpu& instance = simulator_.run(Sharing::in_turn, per_instance[i], layout[i]);
      for (const Outcome& outcome : instance.tenants)
        gpu.tenants.emplace_back(outcome).instance = i;
      gpu.culprit = instance.culprit;
      if (!instance.works())
        gpu.failure = fmt::format("on a {}, {}", layout[i]->name, instance.failure);
    }
    std::ranges::sort(gpu.tenants, {}, &Outcome::replica);
    return gpu;
  }

  const SharingSimulator& simulator_;
  MigLayout layout_;
  bool is_time_sliced_;
};

}  // namespace

PlacementRules mig_rules(const Mode& mode, const SharingSimulator& simulator,
                         const MigLayout& layout) {
  const bool is_time_sliced = !mode.is_exclusive;
  const MigPlacer placer(simulator, layout, is_time_sliced);
  const auto size = [&simulator, placer, is_time_sliced](const Replica& replica) {
    const MigProfile& profile = placer.smallest_for(replica);
    const MigProfile& whole = simulator.card().mig().back();
    const double part = std::max(1.0 * profile.compute_slices / whole.compute_slices,
                                 1.0 * profile.memory_slices / whole.memory_slices);
    return is_time_sliced ? simulator.load(replica) : part;
  };
  return {&mode, placer, size};
}

}  // namespace infill
