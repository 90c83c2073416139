#include <set>

#include <fmt/format.h>

#include "base/embedded_file.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/outputs.hpp"
#include "cli/scenario_options.hpp"
#include "planner/export/export.hpp"
#include "report/json/json.hpp"

namespace infill::cli {
namespace {

// What the report says of one mode beyond its placement.
struct Summary {
  double work_rate = 0;
  double completed_per_s = 0;
  std::optional<double> worst_tail{};  // p99 over its target.
};

Summary summarise(const Plan& plan, const Placement& placement) {
  Summary summary;
  for (const PlannedGpu& gpu : placement.gpus) {
    for (const Outcome& outcome : gpu.tenants) {
      summary.work_rate += outcome.share;
      summary.completed_per_s += outcome.completed_per_s;
      if (const auto target = plan.targets[outcome.tenant]; target && outcome.p99) {
        summary.worst_tail =
            std::max(summary.worst_tail.value_or(0), Micros(*outcome.p99) / *target);
      }
    }
  }
  return summary;
}

std::optional<double> cost_per_hour(const Placement& placement, std::optional<double> price) {
  return price ? std::optional(*price * static_cast<double>(placement.gpus.size())) : std::nullopt;
}

std::string isolated_by(const Mode& mode) {
  if (mode.isolates_faults()) return "memory, faults, performance";
  return mode.isolates_memory() ? "memory" : "nothing";
}

Json encode(const Plan& plan, const Placement& placement, std::optional<double> price) {
  Json layouts = Json::array();
  Json names = Json::array();
  std::map<std::size_t, Json> tenants;
  for (const PlannedGpu& gpu : placement.gpus) {
    if (!gpu.layout.empty()) layouts.push_back(gpu.layout);
    names.push_back(Json::array());
    for (const Outcome& outcome : gpu.tenants) {
      const std::string& name = plan.scenario.tenants[outcome.tenant].name;
      const std::optional<Duration> target = plan.targets[outcome.tenant];
      names.back().push_back(name);
      tenants[outcome.tenant] = {
          {"name", name},
          {"gpu", names.size() - 1},
          {"instance", or_null(outcome.instance)},
          {"profile", outcome.instance ? Json(gpu.layout[*outcome.instance]) : Json()},
          {"share", outcome.share},
          {"completed_per_s", outcome.completed_per_s},
          {"p50_us", micros(outcome.p50)},
          {"p99_us", micros(outcome.p99)},
          {"p99_rough", is_rough_p99(outcome.offered)},
          {"target_us", micros(target)},
          {"target_met", target ? Json(outcome.is_served) : Json()}};
    }
  }
  const Summary summary = summarise(plan, placement);
  Json json = {{"gpus", placement.gpus.size()},
               {"gpus_needed", placement.needed},
               {"gpus_saved", std::ssize(plan.scenario.tenants) - std::ssize(placement.gpus)},
               {"targets_met", placement.works()},
               {"cost_per_hour", or_null(cost_per_hour(placement, price))},
               {"work_rate", summary.work_rate},
               {"completed_per_s", summary.completed_per_s},
               {"geometric_mean_share", placement.geometric_mean_share()},
               {"layouts", layouts},
               {"placement", names},
               {"tenants", Json::array()}};
  for (const auto& tenant : tenants) json["tenants"].push_back(tenant.second);
  return json;
}

void print_plan(const Plan& plan, std::optional<double> price,
                const std::vector<std::string>& exported) {
  Json list = Json::array();
  for (const auto& [mode, placement, is_allowed, reason] : plan.modes) {
    Json json = {{"name", mode->name},
                 {"available", placement.has_value()},
                 {"allowed", is_allowed},
                 {"reason", reason},
                 {"isolates",
                  {{"memory", mode->isolates_memory()},
                   {"faults", mode->isolates_faults()},
                   {"performance", mode->isolates_performance()}}}};
    Json figures = encode(plan, placement.value_or(Placement{}), price);
    for (Json& figure : figures) {
      if (!placement && !figure.is_array()) figure = nullptr;
    }
    json.update(figures);
    list.push_back(std::move(json));
  }
  print_document({{"source", to_string(Source::predicted)},
                  {"device", encode_gpu(plan.scenario.gpu)},
                  {"duration_us", micros(plan.scenario.duration)},
                  {"seed", plan.scenario.seed},
                  {"recommended", modes.at(plan.recommended).name},
                  {"suffices", plan.suffices},
                  {"assumptions", plan.assumptions},
                  {"exported", exported},
                  {"modes", list}},
                 texts_of(plan.scenario.warnings));
}

void add_placement(Page& page, const Plan& plan, const Mode& mode, const Placement& placement) {
  page.add_heading(fmt::format("Where the tenants go under {}", mode.name));
  Table table{{{"GPU", mode.uses_mig ? "instance" : "", "tenant", "requests/s", "share", "p50",
                "p99", "target", ""}},
              "rllrrrrrl"};
  for (std::size_t i = 0; i < placement.gpus.size(); ++i) {
    const PlannedGpu& gpu = placement.gpus[i];
    for (const Outcome& outcome : gpu.tenants) {
      table.rows.push_back(
          {std::to_string(i),
           outcome.instance
               ? fmt::format("{}: {}", *outcome.instance, gpu.layout[*outcome.instance])
               : "",
           printable(plan.scenario.tenants[outcome.tenant].name, 40),
           fmt::format("{:.1f}", outcome.completed_per_s), ratio(outcome.share),
           time_or_dash(outcome.p50),
           (outcome.p99 && is_rough_p99(outcome.offered) ? "~" : "") + time_or_dash(outcome.p99),
           time_or_dash(plan.targets[outcome.tenant]), outcome.is_served ? "" : "NOT SERVED"});
    }
  }
  page.add(table);
}

std::string verdict_of(const Plan& plan, std::optional<double> price) {
  const ModePlan& best = plan.modes[plan.recommended];
  if (!plan.suffices || !best.placement)
    return fmt::format("No mode serves every tenant. Of {}: {}.", best.mode->name, best.reason);
  const auto saved = std::ssize(plan.scenario.tenants) - std::ssize(best.placement->gpus);
  std::string verdict = fmt::format("Use {}: {}", best.mode->name, best.reason);
  if (saved > 0) verdict += fmt::format(", {} fewer than a GPU each", saved);
  if (saved > 0 && price)
    verdict += fmt::format(", which saves {:.2f} an hour", *price * static_cast<double>(saved));
  return verdict + ".";
}

Page plan_page(const Plan& plan, std::optional<double> price, const Mode& chosen) {
  Page page{"plan", describe_source(to_string(Source::predicted), plan.scenario.gpu),
            verdict_of(plan, price), texts_of(plan.scenario.warnings)};
  Table table{{{"", "", "cost", "", "work", "worst p99", ""},
               {"mode", "GPUs", "an hour", "requests/s", "rate", "over target", "isolates"}},
              "lrrrrrl",
              2};
  Table reasons{{}, "l", 0};
  Chart chart{Chart::Kind::points, "GPUs against throughput (predicted)", "work rate", "GPUs"};
  for (const auto& [mode, placement, is_allowed, reason] : plan.modes) {
    if (mode != &modes.at(plan.recommended))
      reasons.rows.push_back({"  " + std::string(mode->name), reason});
    if (!placement) continue;
    const Summary summary = summarise(plan, *placement);
    table.rows.push_back({std::string(mode->name), std::to_string(placement->gpus.size()),
                          with_margin(cost_per_hour(*placement, price), {}, ratio),
                          fmt::format("{:.0f}", summary.completed_per_s), ratio(summary.work_rate),
                          with_margin(summary.worst_tail, {}, ratio), isolated_by(*mode)});
    chart.series.push_back({std::string(mode->name),
                            {{summary.work_rate, static_cast<double>(placement->gpus.size())}}});
  }
  page.add(table);
  page.add_heading("Why not the others");
  page.add(reasons);
  page.add(std::vector{chart});
  for (const ModePlan& mode : plan.modes) {
    if (mode.mode == &chosen && mode.placement) add_placement(page, plan, chosen, *mode.placement);
  }
  page.add(std::string(
      "~ rough: fewer than 1,000 requests. --mode NAME shows another mode's placement"));
  page.add_list("Assumed", plan.assumptions);
  return page;
}

}  // namespace

int plan_command(const Options& options) {
  const Mode* chosen = options.mode.empty() ? nullptr : with_context("--mode", [&] {
    return &find_named(std::span(modes), "mode", options.mode);
  });
  if (!(options.least_share >= 0 && options.least_share <= 1))
    throw InputError("--min-share: give a number from 0 to 1, like 0.25");
  const std::optional<double> price = chosen_price(options);
  if (options.mig_strategy == "single" &&
      std::set(options.mig.begin(), options.mig.end()).size() > 1) {
    throw InputError("--mig: the single strategy has one profile. Use --mig-strategy mixed");
  }
  Scenario scenario = chosen_scenario(options);
  const OutputRule rule = output_rule(options, scenario.input_files());
  if (!options.export_to.empty()) check_export_folder(options.export_to, rule);
  Outputs outputs(options, rule);
  load_workloads(scenario, load_options(options));
  // Here they need not fit on one card.
  drop_warnings(scenario.warnings, Warning::Code::memory_exceeds_card);
  const Isolation isolation =
      options.isolation == "none"
          ? Isolation::none
          : (options.isolation == "memory" ? Isolation::memory : Isolation::fault);
  const Plan plan =
      make_plan(std::move(scenario),
                {isolation, options.gpus, options.least_share, options.mig_strategy == "single",
                 options.mig, !options.duration.empty(), progress_line("planning")});
  print_warnings(texts_of(plan.scenario.warnings));
  if (chosen == nullptr) chosen = &modes.at(plan.recommended);
  const ModePlan& shown = *std::ranges::find(plan.modes, chosen, &ModePlan::mode);
  if (!shown.placement) throw InputError("--mode: " + shown.reason);

  Page page = plan_page(plan, price, *chosen);
  std::vector<std::string> exported;
  if (!options.export_to.empty())
    exported = export_plan(plan, *chosen, *shown.placement, options.export_to, rule);
  page.add_list(fmt::format("Exported for {}", chosen->name), exported);
  outputs.show(page, [&] { print_plan(plan, price, exported); });
  return 0;
}

}  // namespace infill::cli
