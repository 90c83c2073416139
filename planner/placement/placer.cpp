#include "planner/placement/placer.hpp"

#include <cmath>
#include <set>

namespace infill {

Placer::Division Placer::divide(const ReplicaSet& replicas,
                                const std::function<void(double)>& progress) const {
  Division best{pack(replicas, progress)};
  // An attempt with fewer GPUs can take a trial for each of them. To keep the attempts few, the
  // first drops an eighth of the GPUs, and the step is halved whenever one fails.
  for (std::size_t step = std::max<std::size_t>(1, best.sets.size() / 8);
       step > 0 && best.sets.size() > step;) {
    Sets fewer = balance(replicas, best.sets.size() - step);
    best.why_not_fewer = failure_of(fewer);
    if (best.why_not_fewer.empty()) {
      best.sets = std::move(fewer);
    } else {
      step /= 2;
    }
  }
  return best;
}

void Placer::spread(Sets& sets, std::size_t count) const {
  ReplicaSet all;
  for (const ReplicaSet& set : sets) all.insert(all.end(), set.begin(), set.end());
  std::ranges::sort(all);
  count = std::min(count, all.size());
  if (Sets even = balance(all, count); failure_of(even).empty()) sets = std::move(even);
  // Splits the fullest set whose halves both work, until there are enough or none can be split.
  for (std::size_t tried = 0; sets.size() < count && tried < sets.size();) {
    if (tried == 0) sort_by_fullness(sets);
    const Sets halves = sets[tried].size() > 1 ? balance(sets[tried], 2) : Sets();
    if (halves.empty() || !failure_of(halves).empty()) {
      ++tried;
      continue;
    }
    sets[std::exchange(tried, 0)] = halves[0];
    sets.push_back(halves[1]);
  }
}

// Fills one GPU after another with as many of the replicas as it serves.
Placer::Sets Placer::pack(ReplicaSet left, const std::function<void(double)>& progress) const {
  std::ranges::stable_sort(left, {}, [&](const Replica& replica) {
    const Duration target = simulator_.need(replica).goal.target.value_or(Duration::max());
    return std::pair(rules_.needs_trials() ? target : Duration{}, -fullness({replica}));
  });
  Sets sets;
  for (const auto all = static_cast<double>(left.size()); !left.empty();) {
    ReplicaSet set = longest_prefix(left, sets.empty() ? 0 : sets.back().size());
    std::erase_if(left, [&](const Replica& one) { return std::ranges::count(set, one) > 0; });
    top_up(set, left);
    sets.push_back(std::move(set));
    progress(1 - (static_cast<double>(left.size()) / all));
  }
  return sets;
}

// Spreads the replicas over `count` GPUs, the largest first. Each goes on the GPU that would then
// be least full. The result lists the fullest GPU first.
Placer::Sets Placer::balance(ReplicaSet replicas, std::size_t count) const {
  std::ranges::stable_sort(replicas, std::greater(),
                           [&](const Replica& replica) { return fullness({replica}); });
  Sets sets(count);
  for (const Replica& replica : replicas) {
    const double own_compute = compute({replica});
    const double own_memory = memory({replica});
    std::ranges::min_element(sets, {}, [&](const ReplicaSet& set) {
      return std::tuple(!set.empty(), !can_join(set, replica),
                        std::hypot(compute(set) + own_compute, memory(set) + own_memory),
                        set.size());
    })->push_back(replica);
  }
  sort_by_fullness(sets);
  return sets;
}

// Returns the longest prefix of `replicas` that one GPU serves, skipping those that cannot join it.
// The search moves from the length `guess` in doubling strides, and then bisects.
ReplicaSet Placer::longest_prefix(const ReplicaSet& replicas, std::size_t guess) const {
  ReplicaSet candidates;
  std::size_t count_by_size = 1;
  for (const Replica& replica : replicas) {
    if (!can_join(candidates, replica)) continue;
    candidates.push_back(replica);
    if (compute(candidates) <= 1) count_by_size = candidates.size();
  }
  const auto first = [&](std::size_t count) {
    return ReplicaSet(candidates.begin(), candidates.begin() + static_cast<std::ptrdiff_t>(count));
  };
  std::size_t good = 1;
  std::size_t bad = candidates.size() + 1;
  for (std::size_t count = guess > 0 ? guess : count_by_size, stride = 1; bad - good > 1;
       stride *= 2) {
    count = std::clamp(count, good + 1, bad - 1);
    const bool holds = rules_.put_on_one_gpu(first(count)).works();
    (holds ? good : bad) = count;
    const std::size_t step = std::min(stride, std::max<std::size_t>(1, (bad - good) / 2));
    count = holds ? good + step : bad - step;
  }
  return first(good);
}

// Moves replicas from `left` into `set` wherever the GPU still serves them all. A copy of one that
// has failed is not tried.
void Placer::top_up(ReplicaSet& set, ReplicaSet& left) const {
  const std::size_t max_failures = rules_.needs_trials() ? 2 : 16;
  std::set<std::size_t> failed;
  ReplicaSet candidates = left;
  if (rules_.needs_trials()) std::ranges::reverse(candidates);
  for (const Replica& replica : candidates) {
    const std::size_t kind = simulator_.need(replica).kind;
    if (failed.size() == max_failures) return;
    if (failed.contains(kind) || !can_join(set, replica)) continue;
    set.push_back(replica);
    const bool is_too_large = rules_.has_fixed_parts() && compute(set) > 1.2;
    if (!is_too_large && rules_.put_on_one_gpu(set).works()) {
      std::erase(left, replica);
      continue;
    }
    if (!is_too_large) failed.insert(kind);
    set.pop_back();
  }
}

// Returns why the first failing set fails, or an empty string if every set works.
std::string Placer::failure_of(const Sets& sets) const {
  for (const ReplicaSet& set : sets) {
    for (auto one = set.begin(); one != set.end(); ++one) {
      if (std::any_of(set.begin(), one, [&](const Replica& other) { return clash(*one, other); }))
        return "two replicas of one tenant would share a GPU";
    }
  }
  for (const ReplicaSet& set : sets) {
    if (const PlannedGpu gpu = rules_.put_on_one_gpu(set); !gpu.works()) return gpu.failure;
  }
  return {};
}

// Returns whether the replica may be tried on a GPU that has the set.
bool Placer::can_join(const ReplicaSet& set, const Replica& replica) const {
  return set.empty() ||
         (memory(set) + memory({replica}) <= 1 + 1e-12 &&
          std::ranges::none_of(set, [&](const Replica& other) { return clash(replica, other); }));
}

// Returns whether the two may not share a GPU. Under infill, a GPU runs one process, which has one
// replica of each of its tenants.
bool Placer::clash(const Replica& a, const Replica& b) const {
  return stay_apart(a, b, simulator_.card().scenario()) ||
         (a.tenant == b.tenant && rules_.mode->changes_code());
}

// `compute` and `memory` return the fraction of one GPU that the set takes.
double Placer::compute(const ReplicaSet& set) const {
  double sum = 0;
  for (const Replica& replica : set) {
    const auto [known, is_new] = sizes_.try_emplace({replica.tenant, replica.count});
    if (is_new) known->second = rules_.size(replica);
    sum += known->second;
  }
  return sum;
}

double Placer::memory(const ReplicaSet& set) const {
  Bytes sum = 0;
  for (const Replica& replica : set) sum += simulator_.spec(replica).memory;
  return static_cast<double>(sum) / static_cast<double>(simulator_.card().scenario().gpu.memory);
}

double Placer::fullness(const ReplicaSet& set) const { return std::max(compute(set), memory(set)); }

void Placer::sort_by_fullness(Sets& sets) const {
  std::ranges::stable_sort(sets, std::greater(),
                           [&](const ReplicaSet& set) { return fullness(set); });
}

}  // namespace infill
