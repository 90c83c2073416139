#include "report/pages/plan_pictures.hpp"

#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "bench/study/load.hpp"
#include "planner/choice.hpp"
#include "report/figures/plan_figures.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

NodeMap node_map(const Plan& plan, const Placement& placement) {
  NodeMap map;
  std::vector<std::size_t> used;
  for (std::size_t number = 0; const PlannedGpu& gpu : placement.gpus) {
    if (gpu.node == map.nodes.size()) {
      map.nodes.push_back({fmt::format("Node {}", gpu.node)});
      used.push_back(0);
    }
    used.back() += gpu.count;
    NodeMap::Gpu& box = map.nodes.back().gpus.emplace_back() = {
        (gpu.count > 1 ? "GPUs " : "GPU ") +
        gpu_numbers(gpu, std::exchange(number, number + gpu.count))};
    for (const Outcome& outcome : gpu.tenants) {
      box.tenants.push_back({printable(plan.name_of(outcome.replica), 40),
                             outcome.is_served ? part_of(gpu, outcome) : "NOT SERVED",
                             outcome.replica.tenant, !outcome.is_served});
    }
  }
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (used[i] < plan.node_gpus)
      map.nodes[i].gpus.push_back({count_gpus(plan.node_gpus - used[i]) + " free"});
  }
  if (placement.spare_gpus > 0)
    map.nodes.push_back({"Spare", {{count_gpus(placement.spare_gpus)}}});
  return map;
}

Gauges::Gauge p99_gauge(const Plan& plan, const Outcome& outcome, Duration target) {
  const char* const mark = outcome.p99 && is_rough_p99(outcome.offered) ? "~" : "";
  Gauges::Gauge gauge{
      printable(plan.scenario.tenants[outcome.replica.tenant].name, 40),
      fmt::format("{}{} of {}", mark, time_or_dash(outcome.p99), time_or_dash(target)),
      outcome.p99 ? Micros(*outcome.p99) / target : 0};
  if (!outcome.is_served) {
    gauge.state = Gauges::State::bad;
    gauge.reading += ": MISSED";
    if (!outcome.p99) gauge.part = HUGE_VAL;
  } else if (!outcome.is_tested || !plan.scenario.is_complete()) {
    gauge.state = Gauges::State::unknown;
    gauge.reading += ": untested";
  }
  return gauge;
}

// Returns a gauge for the worst replica of each tenant that has a target, those that miss it first.
Gauges p99_gauges(const Plan& plan, const Placement& placement) {
  std::map<std::size_t, Gauges::Gauge> worst;
  for (const PlannedGpu& gpu : placement.gpus) {
    for (const Outcome& outcome : gpu.tenants) {
      const std::size_t tenant = outcome.replica.tenant;
      const std::optional<Duration> target = plan.needs[tenant].goal.target;
      if (!target) continue;
      const Gauges::Gauge gauge = p99_gauge(plan, outcome, *target);
      Gauges::Gauge& kept = worst.try_emplace(tenant, gauge).first->second;
      if (std::pair(gauge.state, gauge.part) > std::pair(kept.state, kept.part)) kept = gauge;
    }
  }
  Gauges all;
  for (const auto& entry : worst) all.gauges.push_back(entry.second);
  std::ranges::stable_sort(all.gauges, std::greater(), &Gauges::Gauge::state);
  return all;
}

}  // namespace

std::string gpu_numbers(const PlannedGpu& gpu, std::size_t first) {
  return gpu.count > 1 ? fmt::format("{}-{}", first, first + gpu.count - 1) : std::to_string(first);
}

std::string part_of(const PlannedGpu& gpu, const Outcome& outcome) {
  if (outcome.instance)
    return fmt::format("{}: {}", *outcome.instance, gpu.layout[*outcome.instance]);
  return outcome.percentage < 100 ? fmt::format("{}%", outcome.percentage) : "";
}

void add_placement_pictures(Page& page, const Plan& plan, const Mode& mode,
                            const Placement& placement) {
  page.add(Page::Heading{fmt::format("The nodes under {}", mode.name), true});
  page.add(node_map(plan, placement));
  if (Gauges gauges = p99_gauges(plan, placement); !gauges.gauges.empty()) {
    page.add(Page::Heading{"Each p99 against its target, which the line marks (predicted)", true});
    page.add(std::move(gauges));
  }
}

void add_load_chart(Page& page, const Plan& plan) {
  constexpr double top = 1.5;  // A p99 beyond the goodput may have no bound.
  Chart chart{Chart::Kind::lines,
              "p99 against load (predicted)",
              "requests a second",
              "worst p99 over its target",
              {},
              Chart::Series{"the target", {{0, 1}}}};

  for (const ModePlan& mode : plan.modes) {
    const LoadCurve curve = mode.curve.value_or(LoadCurve{});
    if (curve.points.empty()) continue;
    Chart::Series series{std::string(mode.mode->name), {}};
    for (const auto& [load, p99] : curve.points)
      series.points.push_back(
          {load * total_rate(plan), std::min(top, p99), false, load == curve.goodput});
    // Modes with the same curve would hide each other, so they share a line.
    const auto same = std::ranges::find(chart.series, series.points, &Chart::Series::points);
    if (same != chart.series.end()) {
      same->name += ", " + series.name;
    } else {
      chart.series.push_back(std::move(series));
    }
  }
  if (!chart.series.empty()) page.add(std::vector{chart});
}

}  // namespace infill
