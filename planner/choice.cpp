#include "planner/choice.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"

namespace infill {
namespace {

// A later mode must beat an earlier one by this part of a GPU for each batch tenant, or by this
// part of its goodput, to be recommended.
constexpr double clear_lead = 0.05;

// Returns why the placement is not good enough, or an empty string if it is.
std::string shortcoming(const Placement& placement, const Plan& plan) {
  const auto failed = std::ranges::find_if_not(placement.gpus, &PlannedGpu::works);
  if (failed != placement.gpus.end()) return "even alone, " + failed->failure;
  const auto lacks = [](const std::string& needed, std::size_t there) {
    return fmt::format("it needs {}, and there {} {}", needed, there == 1 ? "is" : "are", there);
  };
  if (plan.existing && placement.needed > *plan.existing)
    return lacks(count_gpus(placement.gpu_count()), *plan.existing);
  if (plan.existing_nodes && placement.nodes > *plan.existing_nodes)
    return lacks(fmt::format("{} nodes", placement.nodes), *plan.existing_nodes);
  return {};
}

// Returns the number of GPUs that a placement takes up. One that is spread has all that exist.
std::size_t gpus_taken(const Placement& placement, const Plan& plan) {
  return std::max(placement.needed, plan.spreads() ? plan.existing.value_or(0) : 0);
}

double goodput_of(const ModePlan& mode) { return mode.curve ? mode.curve->goodput : 0; }

// Returns the index of the best allowed mode, among all or among those that need no change of code.
std::size_t best_mode(const Plan& plan, bool is_unmodified) {
  std::vector<std::pair<decltype(rank_of({}, plan)), const ModePlan*>> ranked;
  for (const ModePlan& mode : plan.modes) {
    if (mode.placement && mode.is_allowed && !(is_unmodified && mode.mode->changes_code()))
      ranked.emplace_back(rank_of(*mode.placement, plan), &mode);
  }
  const auto batch = std::ranges::count_if(plan.scenario.tenants,
                                           [](const TenantSpec& one) { return !one.arrivals; });
  // The lead that is needed stays below 1, so that a mode which saves a whole GPU always wins.
  const double slack = std::min(0.9, clear_lead * static_cast<double>(batch));
  auto limit = std::ranges::min(ranked).first;
  std::get<double>(limit) += slack;
  std::erase_if(ranked, [&](const auto& one) { return one.first > limit; });
  double highest = 0;
  for (const auto& one : ranked) highest = std::max(highest, goodput_of(*one.second));
  const auto winner = std::ranges::find_if(ranked, [&](const auto& one) {
    return (1 + clear_lead) * goodput_of(*one.second) >= highest;
  });
  return static_cast<std::size_t>(winner->second - plan.modes.data());
}

std::string why_it_lost(const ModePlan& loser, const Placement& own, const ModePlan& winner,
                        const Placement& best, const Plan& plan) {
  std::string reason = loser.shortcoming;
  const bool needs_more = own.needed > gpus_taken(best, plan);
  if (reason.empty() && needs_more)
    reason = fmt::format("it needs {} against {}", count_gpus(own.gpu_count()), best.gpu_count());
  if (own.works() && needs_more && !own.why_not_fewer.empty())
    reason += ": on fewer, " + own.why_not_fewer;
  if (!reason.empty()) return reason;
  if (own.batch_shortfall > best.batch_shortfall + 0.02) {
    return own.gpu_count() < best.gpu_count()
               ? "it needs fewer GPUs, but its batch work loses about as much or more"
               : "its batch work gets less done";
  }
  if (goodput_of(loser) < 0.98 * goodput_of(winner)) return "it takes less load";
  const bool isolates_less = (winner.mode->isolates_faults() && !loser.mode->isolates_faults()) ||
                             (winner.mode->isolates_memory() && !loser.mode->isolates_memory());
  return fmt::format("it does about as well as {}, {}", winner.mode->name,
                     isolates_less ? "and isolates less" : "which is simpler to run");
}

}  // namespace

std::string count_gpus(std::size_t count) {
  return fmt::format("{} GPU{}", count, count == 1 ? "" : "s");
}

std::tuple<std::size_t, std::size_t, double> rank_of(const Placement& placement, const Plan& plan) {
  std::set<std::size_t> unserved;
  for (const PlannedGpu& gpu : placement.gpus) {
    for (const Outcome& outcome : gpu.tenants) {
      if (!outcome.is_served) unserved.insert(outcome.replica.tenant);
    }
  }
  const auto beyond = [](std::size_t count, std::optional<std::size_t> there) {
    return count - std::min(count, there.value_or(count));
  };
  return {unserved.size(),
          beyond(placement.needed, plan.existing) + beyond(placement.nodes, plan.existing_nodes),
          static_cast<double>(gpus_taken(placement, plan)) + placement.batch_shortfall};
}

void recommend(Plan& plan, const PlanOptions& options) {
  for (ModePlan& mode : plan.modes) {
    mode.reason = options.objection_to(*mode.mode);
    mode.is_allowed = mode.reason.empty();
    if (mode.placement) mode.shortcoming = shortcoming(*mode.placement, plan);
    if (!mode.placement)
      mode.reason = "infill knows no MIG layouts for " + printable(plan.scenario.gpu.name);
  }
  plan.recommended = best_mode(plan, false);
  plan.best_unmodified = best_mode(plan, true);
  ModePlan& winner = plan.modes[plan.recommended];
  if (!winner.placement) return;
  const Placement& best = *winner.placement;
  for (ModePlan& mode : plan.modes) {
    if (mode.placement && mode.is_allowed)
      mode.reason = why_it_lost(mode, *mode.placement, winner, best, plan);
  }
  const char* const claim =
      plan.tests(best) ? "it serves every tenant on " : "what was tried fits on ";
  winner.reason = winner.shortcoming.empty() ? claim + count_gpus(best.gpu_count())
                                             : "it comes closest, but " + winner.shortcoming;
}

void rank_cards(std::vector<Plan>& plans, const PlanOptions& options) {
  std::ranges::stable_sort(plans, {}, [&](const Plan& plan) {
    const ModePlan& mode = plan.chosen(options);
    if (!mode.placement) return std::tuple(SIZE_MAX, true, true, 0.0);
    return std::tuple(std::get<0>(rank_of(*mode.placement, plan)), !mode.shortcoming.empty(),
                      !plan.price, plan.price.value_or(1) * mode.placement->cost());
  });
}

}  // namespace infill
