#include "report/pages/fleet_page.hpp"

#include <fmt/format.h>

#include "base/input/numbers.hpp"
#include "base/text.hpp"
#include "report/pages/fleet_pictures.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

using fleet::FleetReport;
using fleet::OwnerRow;

std::string share_or_dash(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

std::string hours_or_dash(std::optional<double> value) {
  return value ? fmt::format("{:.{}f}", *value, *value > 0 && *value < 0.1 ? 4 : 1) : "-";
}

std::string cost_or_dash(std::optional<double> cost) { return with_margin(cost, {}, ratio); }

// Returns the first of some names and the number of the others, like "node-3 +2".
std::string first_and_count(const std::vector<std::string>& names) {
  if (names.empty()) return "-";
  return printable(names[0], 32) + (names.size() > 1 ? fmt::format(" +{}", names.size() - 1) : "");
}

std::string name_in_list(const FleetResult& result, const OwnerRow& owner) {
  if (owner.name.empty()) {
    const fleet::Device& device = result.reports[0].gpus[owner.gpus[0]].device;
    return "unknown, on " +
           (device.index.empty() ? printable(device.id, 15) : "GPU " + printable(device.index, 8));
  }
  if (!result.is_by_label && parse_double(owner.name)) return "job " + printable(owner.name, 60);
  if (result.is_by_label) return printable(owner.name, 60);
  if (owner.members.size() == 1) return printable(owner.members[0], 60);
  return fmt::format("{} ({} {})", printable(owner.name, 60), owner.members.size(),
                     owner.is_process ? "processes" : "pods");
}

Row owner_cells(const FleetResult& result, const OwnerRow& owner) {
  const FleetReport& report = result.reports[0];
  const FleetFigures figures(report, owner.usage);
  std::vector<std::string> cards = cards_of(report, owner);
  for (std::string& card : cards) {
    if (card.starts_with("NVIDIA ")) card.erase(0, 7);
  }
  std::string last_active = owner.usage.is_unjudged() || owner.last_active ? "-" : "none seen";
  if (owner.last_active && report.has_dates)
    last_active = result.clock.format(*owner.last_active).substr(0, 16);
  Row row = {name_in_list(result, owner), report.has_hours
                                              ? hours_or_dash(figures.wasted)
                                              : share_or_dash(owner.usage.occupancy())};
  if (report.has_prices) row.push_back(cost_or_dash(figures.wasted_cost));
  row.insert(row.end(), {advice_for(owner), std::to_string(owner.held), first_and_count(cards),
                         first_and_count(hosts_of(report, owner, true)), last_active});
  return row;
}

// Cuts a table down to the rows that --top allows, and adds it to the page.
void add_top_rows(Page& page, Table table, std::size_t top) {
  const std::size_t rows = table.rows.size() - 1;
  if (top > 0 && rows > top) table.rows.resize(top + 1);
  page.add(std::move(table));
  if (top > 0 && rows > top) page.add(fmt::format("and {} more, which --top 0 shows", rows - top));
}

void add_owners(Page& page, const FleetResult& result) {
  const FleetReport& report = result.reports[0];
  Table table{{{"owner", report.has_hours ? "wasted GPU-hours" : "occupancy"}},
              report.has_prices ? "lrrlrl" : "lrlrl"};
  if (report.has_prices) table.rows[0].emplace_back("cost");
  table.rows[0].insert(table.rows[0].end(),
                       {"what to do", "GPUs", "card", "host", "last activity"});
  for (const OwnerRow& owner : result.list()) {
    // Every pod or job is listed. Over a long log, processes and GPUs are too many for that.
    const bool is_always_listed = !owner.name.empty() && (!owner.is_process || !report.has_hours);
    if (is_always_listed || owner.usage.wasted() > 0 || owner.action != fleet::Action::none)
      table.rows.push_back(owner_cells(result, owner));
  }
  if (table.rows.size() == 1) {
    if (!report.has_hours) return;
    page.add(std::string(
        report.all.is_unjudged()
            ? "Nobody is listed, since logs without activity cannot show an idle process."
            : "Nobody is listed, since no waste was found."));
    return;
  }
  std::string heading = "Who holds GPUs";
  if (report.has_hours)
    heading += FleetFigures(report, report.all).wasted_cost ? ", the costliest waste first"
                                                            : ", the most waste first";
  page.add_heading(heading);
  add_top_rows(page, std::move(table), result.top);
}

void add_namespaces(Page& page, const FleetResult& result) {
  const FleetReport& report = result.reports[0];
  Table table{{{"namespace", "wasted GPU-hours", "cost", "GPU-hours", "pods"}}};
  for (const OwnerRow& space : report.namespaces) {
    if (space.name.empty()) continue;
    const FleetFigures figures(report, space.usage);
    table.rows.push_back({printable(space.name, 60), hours_or_dash(figures.wasted),
                          cost_or_dash(figures.wasted_cost), hours_or_dash(figures.hours),
                          std::to_string(space.members.size())});
  }
  if (!report.has_prices) {
    for (Row& row : table.rows) row.erase(row.begin() + 2);
  }
  if (result.is_by_label || !report.has_hours || table.rows.size() <= 2) return;
  page.add_heading("By namespace");
  add_top_rows(page, std::move(table), result.top);
}

void add_sharing(Page& page, const FleetReport& report) {
  std::vector<std::string> lines;
  for (const auto& [model, gpus, fit_on] : report.sharing) {
    const std::string card = model.empty() ? "GPU" : printable(model, 60);
    lines.push_back(fmt::format("{} x {} might fit on {}", gpus, card, fit_on));
  }
  if (lines.empty()) return;
  lines.emplace_back(
      "This is a guess from mean activity and peak memory. To test it against latency "
      "targets, run infill plan.");
  page.add_list("Working GPUs with little activity and memory", lines);
}

// Returns the table of figures, which has a column for each report.
Table figures_table(const FleetResult& result) {
  Table table{{result.reports.size() > 1 ? Row{"", "all", "before", "after"} : Row{"", "all"}}};
  // Adds a row, unless it would hold only dashes.
  const auto add = [&](const std::string& label, auto cell) {
    Row row = {label};
    for (const FleetReport& report : result.reports)
      row.push_back(cell(report, FleetFigures(report, report.all)));
    if (std::ranges::count(row, "-") < std::ssize(result.reports)) table.rows.push_back(row);
  };
  const auto add_date = [&](const std::string& label, fleet::Time fleet::Span::* end) {
    add(label, [&](const FleetReport& report, auto) {
      return report.period && report.has_dates ? result.clock.format((*report.period).*end) : "-";
    });
  };
  using Figure = std::optional<double> FleetFigures::*;
  const auto add_hours = [&](const char* label, Figure figure) {
    add(label, [&](auto&, const FleetFigures& figures) { return hours_or_dash(figures.*figure); });
  };
  const auto add_cost = [&](const char* label, Figure figure) {
    add(label, [&](auto&, const FleetFigures& figures) { return cost_or_dash(figures.*figure); });
  };
  const auto add_activity = [&](const char* label, std::optional<double> fleet::Activity::* mean) {
    add(label,
        [&](const FleetReport& report, auto) { return share_or_dash(report.activity.*mean); });
  };
  add_date(fmt::format("from ({})", printable(result.clock.zone().name())), &fleet::Span::start);
  add_date("to", &fleet::Span::end);
  add("GPUs", [](auto& report, auto) { return std::to_string(report.gpus.size()); });
  add_hours("GPU-hours", &FleetFigures::hours);
  add_hours("  free", &FleetFigures::free);
  add_hours("  assigned, without a process", &FleetFigures::unused);
  add_hours("  held by an idle process", &FleetFigures::held_idle);
  add_hours(result.reports[0].all.is_unjudged() ? "  with a process, idle or working" : "  working",
            &FleetFigures::working);
  add("GPU-hours without samples",
      [](auto& report, auto) { return hours_or_dash(gpu_hours(report, report.unknown)); });
  add_cost("cost of the wasted hours", &FleetFigures::wasted_cost);
  add_cost("cost of the free hours", &FleetFigures::free_cost);
  add("occupancy: GPUs with a process",
      [](auto& report, auto) { return share_or_dash(report.all.occupancy()); });
  add("  at its peak", [](auto& report, auto) { return share_or_dash(report.peak); });
  add("  of assigned GPUs",
      [](auto& report, auto) { return share_or_dash(report.assigned.occupancy()); });
  add_activity("utilisation: time with a kernel", &fleet::Activity::utilization);
  add_activity("engine activity: the same, also under MIG", &fleet::Activity::engine);
  add_activity("SM activity: SMs with a warp", &fleet::Activity::sm);
  add_activity("SM occupancy: warp slots in use", &fleet::Activity::sm_occupancy);
  return table;
}

void add_instances(Page& page, const FleetReport& report) {
  if (report.mig.empty()) return;
  page.add_heading("MIG instances, on average");
  Table table{{{"profile", "instances", "free"}}};
  for (const auto& [profile, instances, free] : report.mig) {
    table.rows.push_back({profile.empty() ? "unknown" : printable(profile, 30),
                          fmt::format("{:.1f}", instances), fmt::format("{:.1f}", free)});
  }
  page.add(std::move(table));
}

// Sets the headline: the waste if it is known, and the occupancy.
void add_headline(Page& page, const FleetResult& result) {
  const FleetReport& report = result.reports[0];
  const FleetFigures figures(report, report.all);
  if (!report.all.occupancy()) {
    page.verdict = "Nothing here says whether a GPU had a process.";
    return;
  }
  const std::string occupancy = fmt::format(
      "{} of {} GPU{} had a process{}.", share_or_dash(report.all.occupancy()), report.gpus.size(),
      report.gpus.size() == 1 ? "" : "s", report.has_hours ? " on average" : "");
  page.verdict = occupancy;
  if (figures.wasted > 0) {
    page.verdict = fmt::format(
        "{} GPU-hours were held and not used{}.", hours_or_dash(figures.wasted),
        figures.wasted_cost ? ", at a cost of " + cost_or_dash(figures.wasted_cost) : "");
    page.qualifiers.push_back(occupancy);
    page.key_figures.push_back({hours_or_dash(figures.wasted), "GPU-hours wasted"});
    if (figures.wasted_cost)
      page.key_figures.push_back({cost_or_dash(figures.wasted_cost), "their cost"});
    page.key_figures.push_back({hours_or_dash(figures.free), "GPU-hours free"});
    page.key_figures.push_back({share_or_dash(report.all.occupancy()), "occupancy"});
  }
  if (figures.free > 0) {
    page.qualifiers.push_back(
        fmt::format("{} GPU-hours were free{}.", hours_or_dash(figures.free),
                    figures.free_cost ? ", at a cost of " + cost_or_dash(figures.free_cost) : ""));
  }
  if (result.reports.size() > 1 && result.reports[1].all.occupancy() &&
      result.reports[2].all.occupancy()) {
    page.qualifiers.push_back(fmt::format("Occupancy went from {} to {}.",
                                          share_or_dash(result.reports[1].all.occupancy()),
                                          share_or_dash(result.reports[2].all.occupancy())));
  }
}

}  // namespace

Page fleet_page(const FleetResult& result) {
  const FleetReport& report = result.reports[0];
  Page page{
      "fleet",
      report.has_hours ? "MEASURED, from logs" : "MEASURED, from snapshots, which give no hours",
      "", result.warnings};
  add_headline(page, result);
  add_owners(page, result);
  add_namespaces(page, result);
  add_sharing(page, report);
  add_fleet_pictures(page, result);
  page.add(Page::Heading{"Figures", true});
  page.add(figures_table(result));
  add_instances(page, report);
  page.add_list("Inferred", report.inferred);
  return page;
}

}  // namespace infill
