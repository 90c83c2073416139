#include "report/figures/plan_figures.hpp"

#include <algorithm>

#include "profiler/occupancy.hpp"

namespace infill {

PlacementTotals totals_of(const Survey& survey, const Plan& plan, const Placement& placement) {
  PlacementTotals totals;
  for (const PlannedGpu& gpu : placement.gpus) {
    for (const Outcome& outcome : gpu.tenants) {
      totals.work_rate += outcome.share;
      totals.completed_per_s += outcome.completed_per_s;
      if (const auto target = plan.needs[outcome.replica.tenant].goal.target;
          target && outcome.p99) {
        totals.worst_p99_over_target =
            std::max(totals.worst_p99_over_target.value_or(0), Micros(*outcome.p99) / *target);
      }
    }
  }
  if (const std::optional<Placement>& dedicated = plan.modes[0].placement) {
    totals.gpus_saved = static_cast<std::ptrdiff_t>(dedicated->gpu_count()) -
                        static_cast<std::ptrdiff_t>(placement.gpu_count());
  }
  if (!plan.price) return totals;
  const double per_gpu = hours_per_month * *plan.price;
  totals.cost = per_gpu * static_cast<double>(placement.gpu_count());
  totals.batch_cost = per_gpu * placement.batch_shortfall;
  if (survey.options.nodes.gpus)
    totals.node_cost = per_gpu * static_cast<double>(placement.nodes * plan.node_gpus);
  if (const std::optional<double> now = present_cost(survey); now && placement.works())
    totals.saving = *now - (per_gpu * placement.cost());
  return totals;
}

std::optional<double> present_cost(const Survey& survey) noexcept {
  if (!survey.now || !survey.now->price) return std::nullopt;
  return hours_per_month * *survey.now->price * static_cast<double>(survey.now->gpus);
}

std::optional<double> present_node_cost(const Survey& survey) noexcept {
  const std::optional<std::size_t> size = survey.options.nodes.gpus;
  if (!size || !survey.now || !survey.now->price) return std::nullopt;
  const std::size_t nodes = ceil_div(survey.now->gpus, *size);
  return hours_per_month * *survey.now->price * static_cast<double>(nodes * *size);
}

const char* verdict_of(const Plan& plan, const ModePlan& mode) noexcept {
  if (!mode.placement) return nullptr;
  if (!mode.placement->works()) return "targets missed";
  if (!mode.shortcoming.empty()) return "too many GPUs";
  return plan.tests(*mode.placement) ? "ok" : "untested";
}

double total_rate(const Plan& plan) noexcept {
  double rate = 0;
  for (const TenantSpec& tenant : plan.scenario.tenants)
    rate += tenant.arrivals ? tenant.arrivals->rate : 0;
  return rate;
}

}  // namespace infill
