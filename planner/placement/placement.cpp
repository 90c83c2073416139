#include "planner/placement/placement.hpp"

#include <cmath>

#include "planner/placement/placer.hpp"
#include "planner/placement/replicas.hpp"

namespace infill {
namespace {

ReplicaSet replicas_of(const std::map<std::size_t, int>& counts) {
  ReplicaSet replicas;
  for (const auto& [tenant, count] : counts) {
    for (int index = 0; index < count; ++index) replicas.push_back({tenant, index, count});
  }
  return replicas;
}

// The fewest replicas may each have so long a queue that they can share with nobody, though they
// leave most of a GPU idle. Adds replicas to such tenants, and returns whether there were any.
bool relieve_queues(const SharingSimulator& simulator, const PlacementRules& rules,
                    const Placer::Sets& sets, std::map<std::size_t, int>& counts) {
  constexpr double least_busy = 0.1;
  constexpr double most_load = 0.7;
  bool has_added = false;
  for (const ReplicaSet& set : sets) {
    const Replica& replica = set[0];
    if (set.size() > 1 || !simulator.spec(replica).arrivals ||
        simulator.load(replica) > most_load ||
        rules.put_on_one_gpu(set).tenants[0].share < least_busy)
      continue;
    const int more = replica.count + std::max(1, replica.count / 3);
    if (!rules.put_on_one_gpu({{replica.tenant, 0, more}}).works()) continue;
    counts[replica.tenant] = more;
    has_added = true;
  }
  return has_added;
}

// Gives each set a thorough trial. One that fails sheds replicas until it works, and those are
// divided among further GPUs, whose sets are confirmed in turn.
void confirm(Placer::Division& division, const Placer& placer, const PlacementRules& rules,
             const std::function<void(double)>& progress) {
  Placer::Sets& sets = division.sets;
  ReplicaSet shed;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    for (PlannedGpu gpu; !(gpu = rules.put_on_one_gpu(sets[i])).works();) {
      division.why_not_fewer = gpu.failure;
      // One replica that leaves needs a new GPU, which has room for more. If there are few sets to
      // fill it, several leave at once, so that the next trial is likely to work.
      ReplicaSet& set = sets[i];
      std::ranges::stable_sort(set, {}, [&](const Replica& one) {
        return std::pair(one == gpu.culprit, rules.size(one));
      });
      const auto kept =
          set.end() - std::max<std::ptrdiff_t>(1, std::ssize(set) / (std::ssize(sets) + 2));
      shed.insert(shed.end(), kept, set.end());
      set.erase(kept, set.end());
    }
    if (i + 1 == sets.size()) {
      std::ranges::move(placer.divide(std::exchange(shed, {}), [](double) {}).sets,
                        std::back_inserter(sets));
    }
    progress(static_cast<double>(i + 1) / static_cast<double>(sets.size()));
  }
}

double batch_shortfall(const SharingSimulator& simulator, const Placement& placement) {
  // The model's noise moves a share by less than this.
  constexpr double noise = 0.02;
  double shortfall = 0;
  for (const PlannedGpu& gpu : placement.gpus) {
    for (const Outcome& outcome : gpu.tenants) {
      if (simulator.spec(outcome.replica).arrivals) continue;
      const Need& need = simulator.need(outcome.replica);
      const double missing = (need.time / need.goal.time_now) - outcome.share;
      if (missing > noise) shortfall += missing * static_cast<double>(gpu.count);
    }
  }
  return shortfall;
}

}  // namespace

bool Placement::is_tested() const noexcept {
  return std::ranges::all_of(gpus, [](const PlannedGpu& gpu) {
    return std::ranges::all_of(gpu.tenants, &Outcome::is_tested);
  });
}

std::size_t Placement::gpu_count() const noexcept {
  std::size_t count = spare_gpus;
  for (const PlannedGpu& gpu : gpus) count += gpu.count;
  return count;
}

double Placement::geometric_mean_share() const noexcept {
  double logs = 0;
  double count = 0;
  for (const PlannedGpu& gpu : gpus) {
    for (const Outcome& outcome : gpu.tenants) {
      if (outcome.offered == 0) continue;
      logs += std::log(std::max(outcome.share, 1e-12));
      ++count;
    }
  }
  return count > 0 ? std::exp(logs / count) : 0;
}

Placement place(const SharingSimulator& simulator, const Mode& mode, const MigLayout& layout,
                std::optional<std::size_t> existing, const std::function<void(double)>& progress) {
  const PlacementRules rules = rules_for(mode, simulator, layout);
  Placement placement;                // It begins with the replicas that have whole cards.
  std::map<std::size_t, int> counts;  // The number of replicas of each tenant that may share.
  const std::size_t tenants = simulator.card().needs().size();
  for (std::size_t tenant = 0; tenant < tenants; ++tenant) {
    const auto [count, has_whole_cards] = replicate(simulator, rules, tenant);
    const bool may_share = !has_whole_cards && (mode.uses_mig || !mode.is_exclusive);
    if (may_share) counts[tenant] = count;
    for (int index = 0; index < count && !may_share; ++index)
      placement.gpus.push_back(put_on_whole_cards(simulator, mode, {tenant, index, count}));
    progress(0.2 * static_cast<double>(tenant + 1) / static_cast<double>(tenants));
  }
  const std::size_t set_aside = placement.gpu_count();

  const PlacementRules quick_rules = rules_for(mode, simulator.for_search(), layout);
  const Placer placer(simulator, quick_rules);
  Placer::Division best =
      placer.divide(replicas_of(counts), [&](double part) { progress(0.2 + (0.2 * part)); });
  if (best.sets.size() > 1 && rules.needs_trials() && !rules.has_fixed_parts() &&
      relieve_queues(simulator, rules, best.sets, counts)) {
    Placer::Division other =
        placer.divide(replicas_of(counts), [&](double part) { progress(0.4 + (0.2 * part)); });
    if (other.sets.size() < best.sets.size()) best = std::move(other);
  }
  confirm(best, placer, rules, [&](double part) { progress(0.6 + (0.4 * part)); });
  placement.needed = best.sets.size() + set_aside;
  placement.why_not_fewer = best.why_not_fewer;
  if (existing && *existing >= placement.needed && !counts.empty()) {
    Placer::Sets spread = best.sets;
    placer.spread(spread, *existing - set_aside);
    const auto works = [&](const ReplicaSet& set) { return rules.put_on_one_gpu(set).works(); };
    if (std::ranges::all_of(spread, works)) best.sets = std::move(spread);
  }

  for (const ReplicaSet& set : best.sets) {
    // A card that is left with one replica needs no MIG, unless the user has fixed its layout.
    const bool stays_whole = set.size() == 1 && best.sets.size() > 1 && layout.empty();
    PlannedGpu whole = stays_whole ? put_on_whole_cards(simulator, mode, set[0]) : PlannedGpu();
    placement.gpus.push_back(stays_whole && whole.works() ? std::move(whole)
                                                          : rules.put_on_one_gpu(set));
  }
  std::ranges::sort(placement.gpus, {},
                    [](const PlannedGpu& gpu) { return gpu.tenants[0].replica; });
  placement.batch_shortfall = batch_shortfall(simulator, placement);
  return placement;
}

}  // namespace infill
