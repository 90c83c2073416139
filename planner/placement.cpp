#include "planner/placement.hpp"

#include <cmath>
#include <set>

namespace infill {
namespace {

using Sets = std::vector<TenantSet>;

// Two heuristics, because each has mixes that defeat it. Packing keeps alike tenants together,
// which tight targets need. Balancing pairs those that want compute with those that want memory.
class Placer {
 public:
  Placer(const Trials& trials, const PlacementRules& fitting)
      : trials_(trials), fitting_(fitting) {}

  Sets pack(TenantSet left) const {
    std::ranges::stable_sort(left, {}, [&](std::size_t tenant) {
      return std::pair(
          fitting_.is_slow ? trials_.target(tenant).value_or(Duration::max()) : Duration{},
          -bulk({tenant}));
    });
    Sets sets;
    while (!left.empty()) {
      TenantSet set = longest_prefix(left, sets.empty() ? 0 : sets.back().size());
      std::erase_if(left, [&](std::size_t tenant) { return std::ranges::count(set, tenant) > 0; });
      top_up(set, left);
      sets.push_back(std::move(set));
    }
    return sets;
  }

  // The largest first, each where it leaves the GPU least full. The fullest GPU comes first.
  Sets balance(TenantSet tenants, std::size_t count) const {
    std::ranges::stable_sort(tenants, std::greater(),
                             [&](std::size_t tenant) { return bulk({tenant}); });
    Sets sets(count);
    for (const std::size_t tenant : tenants) {
      std::ranges::min_element(sets, {}, [&](TenantSet set) {
        set.push_back(tenant);
        return std::tuple(set.size() > 1, memory(set) > 1, std::hypot(compute(set), memory(set)),
                          set.size());
      })->push_back(tenant);
    }
    std::ranges::stable_sort(sets, std::greater(), [&](const TenantSet& set) { return bulk(set); });
    return sets;
  }

  // Halves the fullest that it can, until there are `count`.
  void split(Sets& sets, std::size_t count) const {
    for (std::size_t tried = 0; sets.size() < count && tried < sets.size();) {
      if (tried == 0)
        std::ranges::stable_sort(sets, std::greater(),
                                 [&](const TenantSet& set) { return bulk(set); });
      const Sets halves = sets[tried].size() > 1 ? balance(sets[tried], 2) : Sets();
      if (halves.empty() || !failure_of(halves).empty()) {
        ++tried;
        continue;
      }
      sets[std::exchange(tried, 0)] = halves[0];
      sets.push_back(halves[1]);
    }
  }

  std::string failure_of(const Sets& sets) const {
    for (const TenantSet& set : sets) {
      if (const PlannedGpu gpu = fitting_.put_on_one_gpu(set); !gpu.works()) return gpu.failure;
    }
    return {};
  }

 private:
  double compute(const TenantSet& set) const {
    double sum = 0;
    for (const std::size_t tenant : set) sum += fitting_.size(tenant);
    return sum;
  }

  double memory(const TenantSet& set) const {
    const Scenario& scenario = trials_.scenario();
    Bytes sum = 0;
    for (const std::size_t tenant : set) sum += scenario.tenants[tenant].memory;
    return scenario.gpu.memory > 0
               ? static_cast<double>(sum) / static_cast<double>(scenario.gpu.memory)
               : 0;
  }

  double bulk(const TenantSet& set) const { return std::max(compute(set), memory(set)); }
  bool works(const TenantSet& set) const { return fitting_.put_on_one_gpu(set).works(); }

  // Of those that fit in memory together. It gallops from the guess, and then bisects.
  TenantSet longest_prefix(const TenantSet& tenants, std::size_t guess) const {
    TenantSet line;
    std::size_t light = 1;
    for (const std::size_t tenant : tenants) {
      line.push_back(tenant);
      if (line.size() > 1 && memory(line) > 1) line.pop_back();
      if (compute(line) <= 1) light = line.size();
    }
    const auto first = [&](std::size_t count) {
      return TenantSet(line.begin(), line.begin() + static_cast<std::ptrdiff_t>(count));
    };
    std::size_t good = 1;
    std::size_t bad = line.size() + 1;
    for (std::size_t count = guess > 0 ? guess : light, stride = 1; bad - good > 1; stride *= 2) {
      count = std::clamp(count, good + 1, bad - 1);
      const bool holds = works(first(count));
      (holds ? good : bad) = count;
      const std::size_t step = std::min(stride, std::max<std::size_t>(1, (bad - good) / 2));
      count = holds ? good + step : bad - step;
    }
    return first(good);
  }

  // A tenant like one that has failed is not tried.
  void top_up(TenantSet& set, TenantSet& left) const {
    const std::size_t patience = fitting_.is_slow ? 2 : 16;
    std::set<std::tuple<const Profile*, double, std::optional<Duration>, Bytes>> failed;
    TenantSet candidates = left;
    if (fitting_.is_slow) std::ranges::reverse(candidates);
    for (const std::size_t tenant : candidates) {
      const TenantSpec& spec = trials_.scenario().tenants[tenant];
      const std::tuple kind(
          spec.profile.get(), spec.arrivals ? spec.arrivals->rate : 0,
          std::holds_alternative<Duration>(spec.p99) ? trials_.target(tenant) : std::nullopt,
          spec.memory);
      if (failed.size() == patience || failed.contains(kind)) continue;
      set.push_back(tenant);
      if (memory(set) <= 1 && works(set)) {
        std::erase(left, tenant);
        continue;
      }
      if (memory(set) <= 1) failed.insert(kind);
      set.pop_back();
    }
  }

  const Trials& trials_;
  const PlacementRules& fitting_;
};

}  // namespace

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

Placement place(const Trials& trials, const PlacementRules& fitting,
                std::optional<std::size_t> existing) {
  const Placer placer(trials, fitting);
  TenantSet tenants;
  Sets hopeless;
  for (std::size_t tenant = 0; tenant < trials.scenario().tenants.size(); ++tenant) {
    if (fitting.put_on_one_gpu({tenant}).works()) {
      tenants.push_back(tenant);
    } else {
      hopeless.push_back({tenant});
    }
  }

  Placement placement;
  Sets sets = placer.pack(tenants);
  while (sets.size() > 1) {
    Sets fewer = placer.balance(tenants, sets.size() - 1);
    placement.why_not_fewer = placer.failure_of(fewer);
    if (!placement.why_not_fewer.empty()) break;
    sets = std::move(fewer);
  }
  placement.needed = sets.size() + hopeless.size();
  if (existing && *existing >= placement.needed && !tenants.empty()) {
    const std::size_t count = std::min(*existing - hopeless.size(), tenants.size());
    if (Sets even = placer.balance(tenants, count); placer.failure_of(even).empty())
      sets = std::move(even);
    placer.split(sets, count);
  }
  sets.insert(sets.end(), hopeless.begin(), hopeless.end());
  std::ranges::sort(sets, {}, [](const TenantSet& set) { return std::ranges::min(set); });
  for (const TenantSet& set : sets) placement.gpus.push_back(fitting.put_on_one_gpu(set));
  return placement;
}

}  // namespace infill
