#include "planner/plan.hpp"

#include <numeric>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "bench/platform/gated_processes.hpp"
#include "bench/platform/time_slices.hpp"
#include "bench/scenario/timeline.hpp"
#include "planner/choice.hpp"
#include "planner/placement/replicas.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill {
namespace {

// Gives each tenant that has no `memory` the peak of its recording, or else `memory`.
void settle_memory(Scenario& scenario, Bytes memory) {
  for (TenantSpec& tenant : scenario.tenants) {
    if (tenant.memory == 0) tenant.memory = tenant.profile->peak_memory.value_or(memory);
  }
}

void check_memory(const Scenario& scenario) {
  const TenantSpec& largest = *std::ranges::max_element(scenario.tenants, {}, &TenantSpec::memory);
  if (scenario.gpu.memory > 0 && largest.memory > scenario.gpu.memory) {
    throw InputError(
        fmt::format("{}: {} needs {} of memory, and {} has {}. Choose a larger --device",
                    scenario.origin, tenant_label(largest.name), format_memory(largest.memory),
                    scenario.gpu.name, format_memory(scenario.gpu.memory)));
  }
}

// Returns what each tenant must get. A target such as "2x", and the pace of batch work, are taken
// from the unmodified program on the present card, so that they are the same in every plan.
std::vector<Goal> goals_on(const Scenario& present, const TrialOptions& options) {
  std::vector<Goal> goals(present.tenants.size());
  const CardModel card(present, goals);
  const SharingSimulator simulator(card, options);
  for (std::size_t tenant = 0; tenant < goals.size(); ++tenant) {
    const TenantSpec& spec = present.tenants[tenant];
    Goal& goal = goals[tenant];
    goal.time_now = card.needs()[tenant].time;
    if (const auto* const time = std::get_if<Duration>(&spec.p99)) goal.target = *time;
    if (const auto* const times = std::get_if<TimesAlone>(&spec.p99)) {
      const Replica alone{tenant, 0, replicas_to_keep_up(simulator, tenant, Sharing::in_turn)};
      goal.alone_p99 = simulator.run(Sharing::in_turn, {alone})
                           .tenants[0]
                           .p99.value_or(std::chrono::ceil<Duration>(goal.time_now));
      goal.target = std::chrono::round<Duration>(goal.alone_p99 * times->multiple);
    }
  }
  return goals;
}

// A `CardPlanner` plans for one kind of card. Any thread may call `plan_mode`.
class CardPlanner {
 public:
  // Throws an `InputError` if the card cannot be planned for. `is_compared` says that there are
  // other cards, or that the user has another now. Their number of GPUs is then no limit, and a
  // card without MIG ignores their MIG layout.
  CardPlanner(Offer offer, std::span<const Goal> goals, const PlanOptions& options,
              bool is_compared)
      : plan{std::move(offer)},
        options_(options),
        card_(plan.scenario, goals),
        simulator_(card_, options.trials),
        goodput_(card_, options.trials) {
    check_memory(plan.scenario);
    for (std::size_t tenant = 0; tenant < goals.size(); ++tenant)
      std::ignore = replicas_to_keep_up(simulator_, tenant, Sharing::in_turn);
    if (!options.layout.empty() && (!is_compared || !card_.mig().empty()))
      layout_ = parse_layout(options.layout, card_.mig(), plan.scenario.gpu);
    plan.needs = card_.needs();
    plan.node_gpus = options.nodes.size_for(plan.scenario);
    plan.modes.resize(modes.size());
    if (is_compared || !options.gpus) return;
    plan.existing = options.gpus;
    if (options.nodes.gpus) plan.existing_nodes = ceil_div(*options.gpus, plan.node_gpus);
  }

  [[nodiscard]] ModePlan plan_mode(const Mode& mode,
                                   const std::function<void(double)>& progress) const {
    ModePlan best{&mode};
    if (mode.uses_mig && card_.mig().empty()) return best;
    std::vector<MigLayout> layouts = {layout_};
    if (mode.uses_mig && options_.is_single && layout_.empty()) {
      layouts.clear();
      for (const MigProfile& profile : card_.mig()) layouts.push_back(filled_with(profile));
    }
    std::optional<std::size_t> usable = plan.spreads() ? plan.existing : std::nullopt;
    if (usable) *usable -= std::min(*usable, options_.nodes.spare_gpus());
    // Under the single strategy, a card that is left whole is a last resort.
    const auto key = [&](const Placement& one) {
      const auto whole =
          std::ranges::count_if(one.gpus, [](auto& gpu) { return gpu.layout.empty(); });
      return std::tuple(whole, rank_of(one, plan), -one.geometric_mean_share());
    };
    const MigLayout* chosen = layouts.data();
    for (const MigLayout& layout : layouts) {
      Placement placement = place(simulator_, mode, layout, usable, [&](double part) {
        progress(options_.finds_goodput ? part / 3 : part);
      });
      assign_nodes(placement, plan.scenario, options_.nodes);
      if (best.placement && key(*best.placement) <= key(placement)) continue;
      best.placement = std::move(placement);
      chosen = &layout;
    }
    if (options_.finds_goodput && best.placement)
      best.curve = curve_of(mode, *chosen, *best.placement);
    return best;
  }

  Plan plan;

 private:
  // On one GPU, the curve is for all the tenants as they are. Otherwise it is for the placement.
  [[nodiscard]] std::optional<LoadCurve> curve_of(const Mode& mode, const MigLayout& layout,
                                                  const Placement& placement) const {
    std::vector<ReplicaSet> sets;
    if (plan.existing == 1) {
      sets.emplace_back();
      for (const TenantSpec& tenant : plan.scenario.tenants) {
        if (tenant.gpu_count() > 1 || tenant.min_replicas > 1) return std::nullopt;
        sets[0].push_back({sets[0].size()});
      }
    } else {
      if (placement.needed > plan.existing.value_or(placement.needed)) return std::nullopt;
      for (const PlannedGpu& gpu : placement.gpus) {
        sets.emplace_back();
        for (const Outcome& outcome : gpu.tenants) sets.back().push_back(outcome.replica);
      }
    }
    return goodput_.find(mode, layout, sets);
  }

  const PlanOptions& options_;
  CardModel card_;
  SharingSimulator simulator_;
  GoodputSearch goodput_;
  MigLayout layout_;
};

using Planners = std::vector<std::unique_ptr<CardPlanner>>;

// Plans with every mode on every card. The slowest modes start first, so that no core waits long
// for the last.
void plan_modes(const Planners& planners, const std::function<void(double)>& progress) {
  std::mutex mutex;
  std::vector<double> done(planners.size() * modes.size());
  parallel_map(done.size(), core_count(), [&](std::size_t task) {
    const auto report = [&](double part) {
      const std::scoped_lock lock(mutex);
      done[task] = std::max(done[task], part);
      if (progress)
        progress(std::reduce(done.begin(), done.end()) / static_cast<double>(done.size()));
    };
    CardPlanner& planner = *planners[task % planners.size()];
    const std::size_t mode = modes.size() - 1 - (task / planners.size());
    planner.plan.modes[mode] = planner.plan_mode(modes.at(mode), report);
    report(1);
    return 0;
  });
}

std::optional<Survey::Fleet> fleet_now(const std::vector<Plan>& plans, const Offer& present,
                                       std::span<const Goal> goals, PlanOptions options) {
  Survey::Fleet fleet{present.scenario.gpu, options.gpus.value_or(0), present.price};
  if (options.gpus) return fleet;
  options.layout.clear();
  options.finds_goodput = false;
  const auto planned = std::ranges::find_if(
      plans, [&](const Plan& plan) { return is_same_model(plan.scenario.gpu, fleet.gpu); });
  try {
    const ModePlan dedicated =
        planned != plans.end()
            ? planned->modes[0]
            : CardPlanner(present, goals, options, true).plan_mode(modes[0], [](double) {});
    fleet.gpus = dedicated.placement.value_or(Placement{}).gpu_count();
  } catch (const InputError&) {
    return std::nullopt;
  }
  return fleet;
}

}  // namespace

std::string PlanOptions::objection_to(const Mode& candidate) const {
  if (isolation == Isolation::memory && !candidate.isolates_memory())
    return "it does not isolate memory";
  if (isolation == Isolation::fault && !candidate.isolates_faults())
    return "it does not isolate faults";
  return is_unmodified && candidate.changes_code() ? "it needs a change of code" : "";
}

std::string Plan::name_of(const Replica& replica) const {
  const std::string& name = scenario.tenants[replica.tenant].name;
  return replica.count == 1 ? name : fmt::format("{}/{}", name, replica.index + 1);
}

bool is_same_model(const GpuSpec& a, const GpuSpec& b) {
  // A driver reports a little less memory than a card's name says.
  return same_card(a, b) && std::abs(a.memory - b.memory) <= a.memory / 8;
}

Survey survey_cards(std::vector<Offer> offers, Offer present, const PlanOptions& options) {
  std::ignore = options.nodes.size_for(present.scenario);
  settle_memory(present.scenario, options.memory);
  const std::vector<Goal> goals = goals_on(present.scenario, options.trials);

  Survey survey{options};
  survey.options.progress = {};
  Planners planners;
  for (Offer& offer : offers) {
    const GpuSpec gpu = offer.scenario.gpu;
    settle_memory(offer.scenario, options.memory);
    try {
      planners.push_back(std::make_unique<CardPlanner>(
          std::move(offer), goals, options,
          offers.size() > 1 || !is_same_model(gpu, present.scenario.gpu)));
    } catch (const InputError& error) {
      if (survey.refused.size() + 1 == offers.size()) throw;
      survey.refused.push_back({gpu, error.what()});
    }
  }
  plan_modes(planners, options.progress);
  for (const auto& planner : planners) recommend(survey.plans.emplace_back(planner->plan), options);
  rank_cards(survey.plans, options);
  survey.now = fleet_now(survey.plans, present, goals, options);
  return survey;
}

std::vector<std::string> assumptions_of(const Plan& plan, const PlanOptions& options) {
  std::vector<std::string> list = {
      fmt::format("headroom of {:g}% in each target and in each replica's capacity (--headroom)",
                  100 * options.trials.headroom),
      "a load balancer deals a tenant's requests to its replicas in turn",
      fmt::format("a tenant that always has work is served by {:g}% of a GPU's speed (--min-share)",
                  100 * options.trials.least_share),
      "unmodified programs keep their recorded host gaps, and have the CPUs that they had then",
      describe_time_slices(plan.scenario.calibration.conditions.costs),
      describe_gate(),
      ("MPS clients overlap as streams do, with batch work on the lower priority; "
       "capped ones never share an SM"),
      ("a MIG instance has its part of the SMs, bandwidth and L2, and kernels follow their "
       "predicted curves"),
      ("infill has green contexts that `infill doctor` has proved, and captures requests unless "
       "`launch` says otherwise"),
      "`memory` includes what a process's own context takes"};
  if (!options.nodes.gpus)
    list.push_back(fmt::format("nodes of {} GPUs (--node-gpus)", plan.node_gpus));
  for (const std::string& estimate : plan.scenario.describe_estimates())
    list.push_back(estimate + "; the plan takes the slow end");
  return list;
}

std::vector<std::string> replayed_in(const Plan& plan) {
  std::vector<std::string> lines = describe_traffic(plan.scenario);
  if (!lines.empty()) {
    lines.emplace_back(
        "each GPU was tried on the windows of these files in which its tenants together are "
        "busiest, and on each one's sharpest burst; the figures are for those windows");
  }
  return lines;
}

}  // namespace infill
