#include "planner/goodput.hpp"

#include <cmath>

#include "planner/placement/replicas.hpp"

namespace infill {
namespace {

// The search tries loads of 2^(level / 32), so the goodput is found to within 2%.
constexpr int levels_per_doubling = 32;
constexpr int lowest_level = -8 * levels_per_doubling;
constexpr int highest_level = 40 * levels_per_doubling;

double load_at(int level) { return std::exp2(static_cast<double>(level) / levels_per_doubling); }

struct Result {
  bool was_run = true;  // This is false if a set was refused for its memory or its size.
  bool works = true;
  bool is_tested = true;
  std::optional<double> p99_over_target{};

  void add(const PlannedGpu& gpu, const CardModel& card) {
    was_run &= !gpu.tenants.empty();
    works &= gpu.works();
    for (const Outcome& outcome : gpu.tenants) {
      is_tested &= outcome.is_tested;
      const std::optional<Duration> target = card.needs()[outcome.replica.tenant].goal.target;
      if (!target || outcome.offered == 0) continue;
      const double ratio = outcome.p99 ? Micros(*outcome.p99) / *target : HUGE_VAL;
      p99_over_target = std::max(p99_over_target.value_or(0), ratio);
    }
  }
};

Result try_sets(const SharingSimulator& simulator, const Mode& mode, const MigLayout& layout,
                std::span<const ReplicaSet> sets) {
  const PlacementRules rules = rules_for(mode, simulator, layout);
  Result result;
  for (const ReplicaSet& set : sets) {
    result.add(
        set.size() == 1 ? put_on_whole_cards(simulator, mode, set[0]) : rules.put_on_one_gpu(set),
        simulator.card());
    if (!result.works && !simulator.options().runs_on) break;
  }
  return result;
}

}  // namespace

const SharingSimulator& GoodputSearch::simulator_at(double load, bool runs_on) const {
  TrialOptions options = options_;
  options.headroom = 0;
  options.load = load;
  options.runs_on = runs_on;
  // The search ends among loads that are all in doubt, each of which would use its whole budget.
  options.effort /= 2;
  const std::scoped_lock lock(mutex_);
  return simulators_.try_emplace({load, runs_on}, card_, options).first->second;
}

std::optional<LoadCurve> GoodputSearch::find(const Mode& mode, const MigLayout& layout,
                                             std::span<const ReplicaSet> sets) const {
  const auto try_load = [&](double load, bool runs_on) {
    return try_sets(simulator_at(load, runs_on), mode, layout, sets);
  };

  // The search doubles or halves the load until it has one on each side, and then bisects.
  int good = lowest_level - 1;
  int bad = highest_level;
  Result deciding;  // The result at `good` or, if nothing has worked, at `bad`.
  for (int level = 0; bad - good > 1;) {
    const Result result = try_load(load_at(level), false);
    if (result.works || good < lowest_level) deciding = result;
    (result.works ? good : bad) = level;
    level += result.works ? levels_per_doubling : -levels_per_doubling;
    if (level <= good || level >= bad) level = good + ((bad - good) / 2);
  }
  if (!deciding.was_run || (deciding.works && !deciding.is_tested)) return std::nullopt;
  if (!deciding.works) return LoadCurve{};

  LoadCurve curve{load_at(good)};
  for (const double part : {0.1, 0.3, 0.5, 0.7, 0.85, 1.0, 1.1}) {
    const Result result = part == 1 ? deciding : try_load(part * curve.goodput, true);
    if (result.p99_over_target && result.is_tested && result.was_run)
      curve.points.push_back({part * curve.goodput, *result.p99_over_target});
  }
  return curve;
}

}  // namespace infill
