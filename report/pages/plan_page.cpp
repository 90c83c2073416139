#include "report/pages/plan_page.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "bench/study/load.hpp"
#include "profiler/steps/breakdown.hpp"
#include "report/figures/plan_figures.hpp"
#include "report/pages/plan_headline.hpp"
#include "report/pages/plan_pictures.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

// Removes the columns in which no row below the header has anything.
void drop_empty_columns(Table& table) {
  for (std::size_t column = table.rows[0].size(); column-- > 0;) {
    const auto is_empty = [&](const Row& row) { return row[column].empty(); };
    if (!std::ranges::all_of(std::span(table.rows).subspan(table.header_rows), is_empty)) continue;
    for (Row& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
    table.align.erase(column, 1);
  }
}

// A `CostTable` has a row for each of several placements, with what it needs and costs.
class CostTable {
 public:
  // `before` and `after` are the headings of the caller's own columns, and `after_align` aligns
  // the latter. The former are aligned to the left.
  CostTable(const Survey& survey, const std::string& currency, Row before, const Row& after,
            const std::string& after_align)
      : survey_(survey), currency_(currency) {
    table_.align = std::string(before.size(), 'l') + "rrrrrrl" + after_align;
    before.insert(before.end(),
                  {"GPUs", "nodes", "a month", "whole nodes", "slower batch", "saving", "verdict"});
    before.insert(before.end(), after.begin(), after.end());
    table_.rows.push_back(std::move(before));
  }

  void add(Row row, const Plan& plan, const ModePlan& mode, const Row& after = {}) {
    if (!mode.placement) return add_unplanned(std::move(row), {}, {}, "not evaluated");
    const Placement& placement = *mode.placement;
    const PlacementTotals totals = totals_of(survey_, plan, placement);
    std::string batch =
        totals.batch_cost ? amount(totals.batch_cost) : ratio(placement.batch_shortfall) + " GPUs";
    if (!mode.shortcoming.empty()) table_.alarming_rows.push_back(table_.rows.size());
    row.insert(row.end(),
               {std::to_string(placement.gpu_count()), std::to_string(placement.nodes),
                amount(totals.cost), amount(totals.node_cost),
                placement.batch_shortfall > 0 ? batch : "", amount(totals.saving),
                fmt::format("{}{}", verdict_of(plan, mode), mode.is_allowed ? "" : ", ruled out")});
    row.insert(row.end(), after.begin(), after.end());
    table_.rows.push_back(std::move(row));
  }

  void add_unplanned(Row row, std::string gpus, std::optional<double> cost, std::string verdict,
                     std::optional<double> node_cost = {}) {
    row.insert(row.end(),
               {std::move(gpus), "", amount(cost), amount(node_cost), "", "", std::move(verdict)});
    row.resize(table_.rows[0].size());
    table_.rows.push_back(std::move(row));
  }

  Table finish() && {
    drop_empty_columns(table_);
    return std::move(table_);
  }

 private:
  [[nodiscard]] std::string amount(std::optional<double> value) const {
    return value ? money(*value, currency_) : "";
  }

  const Survey& survey_;
  const std::string& currency_;
  Table table_;
};

void add_cards(Page& page, const Survey& survey, const std::string& currency) {
  CostTable table(survey, currency, {"card", "mode"}, {}, "");
  for (const Plan& plan : survey.plans) {
    const ModePlan& best = plan.chosen(survey.options);
    table.add({printable(plan.scenario.gpu.name, 40), std::string(best.mode->name)}, plan, best);
    const ModePlan& other = plan.modes[plan.best_unmodified];
    if (best.mode->changes_code())
      table.add({"  or, unmodified", std::string(other.mode->name)}, plan, other);
  }
  std::vector<std::string> reasons;
  for (const auto& [gpu, reason] : survey.refused) {
    table.add_unplanned({printable(gpu.name, 40), ""}, {}, {}, "not evaluated");
    reasons.push_back(printable(reason, 400));
  }
  if (const std::optional<Survey::Fleet>& now = survey.now) {
    table.add_unplanned(
        {printable(now->gpu.name, 40), survey.options.gpus ? "now" : "now, a GPU each"},
        std::to_string(now->gpus), present_cost(survey), "", present_node_cost(survey));
  }
  page.add_heading("By card");
  page.add(std::move(table).finish());
  page.add_list("Not evaluated", reasons);
}

bool is_recorded(const TenantSpec& tenant) { return tenant.arrivals && tenant.arrivals->traffic; }

std::string isolated_by(const Mode& mode) {
  if (mode.isolates_faults()) return "memory, faults, performance";
  return mode.isolates_memory() ? "memory" : "nothing";
}

void add_modes(Page& page, const Survey& survey, const std::string& currency) {
  const Plan& plan = survey.plans[0];
  // Each trial replays windows of its own, so their rates cannot be compared.
  const bool has_traffic = std::ranges::any_of(plan.scenario.tenants, is_recorded);
  const bool has_goodput = survey.options.finds_goodput;
  CostTable table(survey, currency, {"mode"}, {"goodput", "requests/s", "p99/target", "isolates"},
                  "rrrl");
  Table reasons{{}, "l", 0};
  for (const ModePlan& mode : plan.modes) {
    const std::string name(mode.mode->name);
    if (&mode != &plan.best()) reasons.rows.push_back({"  " + name, mode.reason});
    const PlacementTotals totals = totals_of(survey, plan, mode.placement.value_or(Placement{}));
    Row after = {"", has_traffic ? "" : fmt::format("{:.0f}", totals.completed_per_s),
                 totals.worst_p99_over_target ? ratio(*totals.worst_p99_over_target) : "",
                 isolated_by(*mode.mode)};
    if (has_goodput) {
      after[0] = mode.curve ? ratio(mode.curve->goodput) : "-";
      after[1] = mode.curve ? fmt::format("{:.0f}", mode.curve->goodput * total_rate(plan)) : "-";
    }
    table.add({name}, plan, mode, after);
  }
  page.add_heading("By mode, on " + printable(plan.scenario.gpu.name));
  page.add(std::move(table).finish());
  if (has_goodput) {
    page.add(fmt::format(
        "goodput: the largest multiple of all rates that is served {}, without headroom. "
        "requests/s is at that load. -: the tenants do not fit, or got too few requests",
        plan.existing == 1 ? "on the one GPU" : "by the mode's placement"));
  }
  add_load_chart(page, plan);
  page.add_heading("Why not the others");
  page.add(reasons);
}

void add_placement(Page& page, const Plan& plan, const Mode& mode, const Placement& placement) {
  page.add_heading(fmt::format("Where the tenants go under {}", mode.name));
  Table table{
      {{"node", "GPU", "part", "tenant", "requests/s", "share", "p50", "p99", "target", ""}},
      "rrllrrrrrl"};
  for (std::size_t number = 0; const PlannedGpu& gpu : placement.gpus) {
    const std::string numbers = gpu_numbers(gpu, std::exchange(number, number + gpu.count));
    for (const Outcome& outcome : gpu.tenants) {
      if (!outcome.is_served) table.alarming_rows.push_back(table.rows.size());
      const Replica& replica = outcome.replica;
      const std::string rate =
          is_recorded(plan.scenario.tenants[replica.tenant])
              ? fmt::format("peak {:.1f}", plan.needs[replica.tenant].peak.rate / replica.count)
              : fmt::format("{:.1f}", outcome.completed_per_s);
      const char* const doubt = outcome.is_tested ? "" : "untested";
      table.rows.push_back(
          {std::to_string(gpu.node), numbers, part_of(gpu, outcome),
           printable(plan.name_of(outcome.replica), 40), rate, ratio(outcome.share),
           time_or_dash(outcome.p50),
           (outcome.p99 && is_rough_p99(outcome.offered) ? "~" : "") + time_or_dash(outcome.p99),
           time_or_dash(plan.needs[outcome.replica.tenant].goal.target),
           outcome.is_served ? doubt : "NOT SERVED"});
    }
  }
  drop_empty_columns(table);
  page.add(table);
  page.add(
      std::string("share: of the work that the unmodified program can do on a whole card. ~ rough: "
                  "fewer than 1,000 requests. --mode NAME shows another mode's placement"));
}

// Lists the tenants that capture would speed up, and those whose recordings are replayed only in
// part.
void add_recordings(Page& page, const Plan& plan) {
  Table table{{{"tenant", "as recorded", "captured", "kernel time left out"}}, "lrrr"};
  for (const TenantSpec* tenant : plan.scenario.distinct_workloads()) {
    const Need& need = plan.needs[static_cast<std::size_t>(tenant - plan.scenario.tenants.data())];
    const double left_out = left_out_share(*tenant->profile);
    if (!need.is_launch_bound && left_out <= most_left_out) continue;
    table.rows.push_back({printable(tenant->name, 40), format_time(need.time),
                          need.is_launch_bound ? format_time(need.gpu_time) : "",
                          left_out > most_left_out ? percent(left_out) : ""});
  }
  if (table.rows.size() == 1) return;
  drop_empty_columns(table);
  page.add_heading(
      "One request of each workload, and what capturing it as a CUDA graph would gain");
  page.add(table);
  page.add(
      std::string("captured: at best, without any of the host's time. Set launch = \"graph\" for a "
                  "program that captures"));
}

}  // namespace

Page plan_page(const Survey& survey, const std::string& currency, const Mode& chosen,
               const std::vector<std::string>& exported) {
  const Plan& plan = survey.plans[0];
  Page page{"plan",
            describe_source(to_string(Source::predicted), plan.scenario.gpu),
            {},
            texts_of(plan.scenario.warnings)};
  add_plan_headline(page, survey, currency);
  const std::optional<Placement>& placement = plan.under(chosen).placement;
  if (placement) add_placement_pictures(page, plan, chosen, *placement);
  add_cards(page, survey, currency);
  add_modes(page, survey, currency);
  if (placement) add_placement(page, plan, chosen, *placement);
  add_recordings(page, plan);
  page.add_list("Replayed", replayed_in(plan));
  page.add_list("Assumed", assumptions_of(plan, survey.options));
  page.add_list(fmt::format("Exported for {}", chosen.name), exported);
  return page;
}

}  // namespace infill
