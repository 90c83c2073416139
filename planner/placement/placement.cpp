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
  constexpr double most_load = 0.4;
  int lonely = 0;
  for (const ReplicaSet& set : sets) {
    const Replica& replica = set[0];
    if (set.size() > 1 || !simulator.spec(replica).arrivals ||
        simulator.load(replica) > most_load ||
        rules.put_on_one_gpu(set).tenants[0].share < least_busy)
      continue;
    const int more = replica.count + std::max(1, replica.count / 3);
    if (!rules.put_on_one_gpu({{replica.tenant, 0, more}}).works()) continue;
    counts[replica.tenant] = more;
    ++lonely;
  }
  return lonely > 0;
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

Placement place(const SharingSimulator& simulator, const PlacementRules& rules,
                std::optional<std::size_t> existing, const std::function<void(double)>& progress) {
  Placement placement;                // It begins with the replicas that have whole cards.
  std::map<std::size_t, int> counts;  // The number of replicas of each tenant that may share.
  const std::size_t tenants = simulator.card().needs().size();
  for (std::size_t tenant = 0; tenant < tenants; ++tenant) {
    const auto [count, has_whole_cards] = replicate(simulator, rules, tenant);
    const bool may_share = !has_whole_cards && (rules.mode->uses_mig || !rules.mode->is_exclusive);
    if (may_share) counts[tenant] = count;
    for (int index = 0; index < count && !may_share; ++index)
      placement.gpus.push_back(put_on_whole_cards(simulator, *rules.mode, {tenant, index, count}));
    progress(0.2 * static_cast<double>(tenant + 1) / static_cast<double>(tenants));
  }
  const std::size_t set_aside = placement.gpu_count();

  const Placer placer(simulator, rules);
  Placer::Division best =
      placer.divide(replicas_of(counts), [&](double part) { progress(0.2 + (0.5 * part)); });
  if (best.sets.size() > 1 && rules.is_slow() && !rules.has_fixed_parts() &&
      relieve_queues(simulator, rules, best.sets, counts)) {
    Placer::Division other =
        placer.divide(replicas_of(counts), [&](double part) { progress(0.7 + (0.3 * part)); });
    if (other.sets.size() < best.sets.size()) best = std::move(other);
  }
  placement.needed = best.sets.size() + set_aside;
  placement.why_not_fewer = best.why_not_fewer;
  if (existing && *existing >= placement.needed && !counts.empty())
    placer.spread(best.sets, *existing - set_aside);

  for (const ReplicaSet& set : best.sets) placement.gpus.push_back(rules.put_on_one_gpu(set));
  std::ranges::sort(placement.gpus, {},
                    [](const PlannedGpu& gpu) { return gpu.tenants[0].replica; });
  placement.batch_shortfall = batch_shortfall(simulator, placement);
  return placement;
}

}  // namespace infill
