#include "report/pages/fleet_page.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "fleet/clock.hpp"
#include "report/figures/fleet_costs.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

std::string share_or_dash(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

std::string hours_or_dash(std::optional<double> value) {
  return value ? fmt::format("{:.{}f}", *value, *value > 0 && *value < 1 ? 4 : 1) : "-";
}

// Returns the main table, which has a column for each report.
Table figures_table(std::span<const fleet::FleetReport> reports, std::optional<double> price) {
  Table table{{{""}}, "lr", 1};
  const auto add = [&](const char* label, auto cell) {
    Row& row = table.rows.emplace_back() = {label};
    for (const fleet::FleetReport& report : reports) row.push_back(cell(FleetCosts{report, price}));
  };
  table.rows[0] = reports.size() > 1 ? Row{"", "all", "before", "after"} : Row{"", "all"};
  add("from", [](FleetCosts column) {
    return column.report.period ? fleet::format_date(column.report.period->start) : "-";
  });
  add("to", [](FleetCosts column) {
    return column.report.period ? fleet::format_date(column.report.period->end) : "-";
  });
  add("GPUs", [](FleetCosts column) { return std::to_string(column.report.gpus.size()); });
  add("occupancy: GPUs with a process",
      [](FleetCosts column) { return share_or_dash(column.report.all.occupancy()); });
  add("  at its peak", [](FleetCosts column) { return share_or_dash(column.report.peak); });
  add("  of assigned GPUs",
      [](FleetCosts column) { return share_or_dash(column.report.assigned.occupancy()); });
  add("unoccupied GPU-hours",
      [](FleetCosts column) { return hours_or_dash(column.unoccupied_hours(column.report.all)); });
  add("  their cost",
      [](FleetCosts column) { return with_margin(column.cost(column.report.all), {}, ratio); });
  add("GPU-hours without samples",
      [](FleetCosts column) { return hours_or_dash(column.hours(column.report.unknown)); });
  add("utilisation: time with a kernel",
      [](FleetCosts column) { return share_or_dash(column.report.utilization); });
  add("SM activity: SMs with a warp",
      [](FleetCosts column) { return share_or_dash(column.report.sm_activity); });
  add("SM occupancy: warp slots in use",
      [](FleetCosts column) { return share_or_dash(column.report.sm_occupancy); });
  return table;
}

void add_owners(Page& page, FleetCosts costs, std::size_t top) {
  const auto& owners = costs.report.owners;
  if (owners.empty()) return;
  page.add_heading("Assigned GPUs, the least used first");
  Table table{{{"owner", "GPUs", "occupancy", "GPU-hours", "unoccupied", "cost"}}};
  for (const auto& [name, model, gpus, usage] :
       std::span(owners).first(top == 0 ? owners.size() : std::min(top, owners.size()))) {
    table.rows.push_back({printable(name, 60), std::to_string(gpus),
                          share_or_dash(usage.occupancy()), hours_or_dash(costs.hours(usage.known)),
                          hours_or_dash(costs.unoccupied_hours(usage)),
                          with_margin(costs.cost(usage), {}, ratio)});
  }
  page.add(table);
  if (top > 0 && owners.size() > top)
    page.add(fmt::format("and {} more, which --top 0 shows", owners.size() - top));
}

Chart history_chart(const fleet::FleetReport& report, fleet::Span period) {
  const bool is_long = period.end - period.start > 7200;
  Chart chart{
      Chart::Kind::lines,
      "Occupancy",
      fmt::format("{} after {}", is_long ? "hours" : "minutes", fleet::format_date(period.start)),
      "% of the GPUs that were seen",
      {{"with a process", {}}},
      {},
      100};
  // Each entry of the history is drawn `width` long, so a gap in the log leaves a gap in the line.
  fleet::Time width = period.end - period.start;
  for (std::size_t i = 1; i < report.history.size(); ++i)
    width = std::min(width, report.history[i].first - report.history[i - 1].first);
  for (fleet::Time next = period.start; const auto& [time, occupancy] : report.history) {
    for (const fleet::Time at : {time, std::min(time + width, period.end)}) {
      chart.series[0].points.push_back(
          {static_cast<double>(at - period.start) / (is_long ? 3600 : 60), 100 * occupancy,
           at == time && time != next});
    }
    next = time + width;
  }
  return chart;
}

}  // namespace

Page fleet_page(std::span<const fleet::FleetReport> reports, std::optional<double> price,
                std::size_t top, std::vector<std::string> warnings) {
  const FleetCosts costs{reports[0], price};
  const fleet::FleetReport& all = costs.report;
  std::string verdict = fmt::format("{} of {} {} a process", share_or_dash(all.all.occupancy()),
                                    all.gpus.size(), all.gpus.size() == 1 ? "GPU had" : "GPUs had");
  if (!all.all.occupancy()) verdict = "Nothing here says whether a GPU had a process";
  if (const auto idle = costs.unoccupied_hours(all.all))
    verdict += fmt::format(" on average; {} GPU-hours went unoccupied", hours_or_dash(idle));
  if (const auto cost = costs.cost(all.all)) verdict += fmt::format(", at a cost of {:.2f}", *cost);
  if (reports.size() > 1) {
    verdict +=
        fmt::format(". Occupancy went from {} to {}", share_or_dash(reports[1].all.occupancy()),
                    share_or_dash(reports[2].all.occupancy()));
  }
  Page page{"fleet",
            all.has_hours ? "MEASURED, from logs" : "MEASURED, from snapshots, which give no hours",
            verdict + ".", std::move(warnings)};
  if (all.period) page.add(std::vector{history_chart(all, *all.period)});
  page.add(figures_table(reports, price));
  add_owners(page, costs, top);
  page.add_list("Inferred", all.inferred);
  return page;
}

}  // namespace infill
