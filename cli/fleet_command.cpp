#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/process/subprocess.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/outputs.hpp"
#include "fleet/clock.hpp"
#include "fleet/logs/log_reader.hpp"
#include "report/json/json.hpp"

namespace infill::cli {
namespace {

using fleet::FleetReport;

// A report's figures in hours and money, which snapshots do not have.
struct Accounts {
  const FleetReport& report;
  std::optional<double> price;

  [[nodiscard]] std::optional<double> hours(fleet::Time seconds) const {
    return report.has_hours && report.all.known > 0
               ? std::optional(static_cast<double>(seconds) / 3600)
               : std::nullopt;
  }
  [[nodiscard]] std::optional<double> unoccupied_hours(fleet::Usage usage) const {
    return hours(usage.known - usage.occupied);
  }
  [[nodiscard]] std::optional<double> cost(fleet::Usage usage) const {
    const std::optional<double> idle = unoccupied_hours(usage);
    return idle && price ? std::optional(*idle * *price) : std::nullopt;
  }

  [[nodiscard]] Json encode(fleet::Usage usage) const {
    return {{"occupancy", or_null(usage.occupancy())},
            {"gpu_hours", or_null(hours(usage.known))},
            {"unoccupied_gpu_hours", or_null(unoccupied_hours(usage))},
            {"unoccupied_cost", or_null(cost(usage))}};
  }

  [[nodiscard]] Json encode() const {
    Json json = {{"gpus", report.gpus.size()}};
    json.update(encode(report.all));
    json.update(Json{{"peak_occupancy", or_null(report.peak)},
                     {"unknown_gpu_hours", or_null(hours(report.unknown))},
                     {"assigned_occupancy", or_null(report.assigned.occupancy())},
                     {"utilization", or_null(report.utilization)},
                     {"sm_activity", or_null(report.sm_activity)},
                     {"sm_occupancy", or_null(report.sm_occupancy)},
                     {"from", report.period ? Json(report.period->start) : Json()},
                     {"to", report.period ? Json(report.period->end) : Json()},
                     {"inferred", report.inferred},
                     {"owners", Json::array()},
                     {"devices", Json::array()}});
    for (const auto& [name, model, gpus, usage] : report.owners) {
      json["owners"].emplace_back(Json{{"name", name}, {"gpus", gpus}}).update(encode(usage));
    }
    for (const auto& [name, model, gpus, usage] : report.gpus) {
      json["devices"]
          .emplace_back(Json{{"name", name}, {"model", model.empty() ? Json() : Json(model)}})
          .update(encode(usage));
    }
    return json;
  }
};

std::string share_or_dash(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

std::string amount(std::optional<double> value) {
  return value ? fmt::format("{:.{}f}", *value, *value > 0 && *value < 1 ? 4 : 1) : "-";
}

Table figures_table(std::span<const FleetReport> reports, std::optional<double> price) {
  Table table{{{""}}, "lr", 1};
  const auto add = [&](const char* label, auto cell) {
    Row& row = table.rows.emplace_back() = {label};
    for (const FleetReport& report : reports) row.push_back(cell(Accounts{report, price}));
  };
  table.rows[0] = reports.size() > 1 ? Row{"", "all", "before", "after"} : Row{"", "all"};
  add("from", [](Accounts l) {
    return l.report.period ? fleet::format_date(l.report.period->start) : "-";
  });
  add("to",
      [](Accounts l) { return l.report.period ? fleet::format_date(l.report.period->end) : "-"; });
  add("GPUs", [](Accounts l) { return std::to_string(l.report.gpus.size()); });
  add("occupancy: GPUs with a process",
      [](Accounts l) { return share_or_dash(l.report.all.occupancy()); });
  add("  at its peak", [](Accounts l) { return share_or_dash(l.report.peak); });
  add("  of assigned GPUs",
      [](Accounts l) { return share_or_dash(l.report.assigned.occupancy()); });
  add("unoccupied GPU-hours", [](Accounts l) { return amount(l.unoccupied_hours(l.report.all)); });
  add("  their cost", [](Accounts l) { return with_margin(l.cost(l.report.all), {}, ratio); });
  add("GPU-hours without samples", [](Accounts l) { return amount(l.hours(l.report.unknown)); });
  add("utilisation: time with a kernel",
      [](Accounts l) { return share_or_dash(l.report.utilization); });
  add("SM activity: SMs with a warp",
      [](Accounts l) { return share_or_dash(l.report.sm_activity); });
  add("SM occupancy: warp slots in use",
      [](Accounts l) { return share_or_dash(l.report.sm_occupancy); });
  return table;
}

void add_owners(Page& page, Accounts accounts, std::size_t top) {
  const auto& owners = accounts.report.owners;
  if (owners.empty()) return;
  page.add_heading("Assigned GPUs, the least used first");
  Table table{{{"owner", "GPUs", "occupancy", "GPU-hours", "unoccupied", "cost"}}};
  for (const auto& [name, model, gpus, usage] :
       std::span(owners).first(top == 0 ? owners.size() : std::min(top, owners.size()))) {
    table.rows.push_back({printable(name, 60), std::to_string(gpus),
                          share_or_dash(usage.occupancy()), amount(accounts.hours(usage.known)),
                          amount(accounts.unoccupied_hours(usage)),
                          with_margin(accounts.cost(usage), {}, ratio)});
  }
  page.add(table);
  if (top > 0 && owners.size() > top)
    page.add(fmt::format("and {} more, which --top 0 shows", owners.size() - top));
}

Chart history_chart(const FleetReport& report, fleet::Span period) {
  const bool is_long = period.end - period.start > 7200;
  Chart chart{
      Chart::Kind::lines,
      "Occupancy",
      fmt::format("{} after {}", is_long ? "hours" : "minutes", fleet::format_date(period.start)),
      "% of the GPUs that were seen",
      {{"with a process", {}}},
      {},
      100};
  // A gap in the log stays one in the line.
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

Page fleet_page(std::span<const FleetReport> reports, const Options& options,
                std::vector<std::string> warnings) {
  const Accounts accounts{reports[0], chosen_price(options)};
  const FleetReport& all = accounts.report;
  std::string verdict = fmt::format("{} of {} {} a process", share_or_dash(all.all.occupancy()),
                                    all.gpus.size(), all.gpus.size() == 1 ? "GPU had" : "GPUs had");
  if (!all.all.occupancy()) verdict = "Nothing here says whether a GPU had a process";
  if (const auto idle = accounts.unoccupied_hours(all.all))
    verdict += fmt::format(" on average; {} GPU-hours went unoccupied", amount(idle));
  if (const auto cost = accounts.cost(all.all))
    verdict += fmt::format(", at a cost of {:.2f}", *cost);
  if (reports.size() > 1) {
    verdict +=
        fmt::format(". Occupancy went from {} to {}", share_or_dash(reports[1].all.occupancy()),
                    share_or_dash(reports[2].all.occupancy()));
  }
  Page page{"fleet",
            all.has_hours ? "MEASURED, from logs" : "MEASURED, from snapshots, which give no hours",
            verdict + ".", std::move(warnings)};
  if (all.period) page.add(std::vector{history_chart(all, *all.period)});
  page.add(figures_table(reports, accounts.price));
  add_owners(page, accounts, options.top);
  page.add_list("Inferred", all.inferred);
  return page;
}

// For the whole, and then for each side of a split.
std::vector<fleet::UsageCounter> chosen_counters(const Options& options) {
  fleet::UsageOptions all;
  const auto time_of = [](const char* option, const std::string& text, fleet::Time fallback) {
    return text.empty() ? fallback : with_context(option, [&] { return fleet::parse_time(text); });
  };
  all.window = {time_of("--from", options.from, all.window.start),
                time_of("--to", options.to, all.window.end)};
  if (!options.idle_memory.empty()) {
    all.idle_mib = static_cast<double>(with_context(
                       "--idle-memory", [&] { return parse_memory(options.idle_memory); })) /
                   MiB;
  }
  if (!options.interval.empty()) {
    all.step = std::chrono::ceil<std::chrono::seconds>(with_context("--interval", [&] {
                 return parse_duration(options.interval);
               })).count();
  }
  std::vector<fleet::UsageCounter> counters(1, fleet::UsageCounter(all));
  if (options.split.empty()) return counters;
  fleet::UsageOptions before = all;
  fleet::UsageOptions after = all;
  before.window.end = after.window.start =
      std::clamp(time_of("--split", options.split, 0), all.window.start,
                 std::max(all.window.start, all.window.end));
  counters.emplace_back(before);
  counters.emplace_back(after);
  return counters;
}

void read_this_machine(fleet::LogReader& reader) {
  if (!is_on_path("nvidia-smi"))
    throw InputError(
        "there is no nvidia-smi here. Give the saved logs, as docs/fleet.md describes");
  const TemporaryFolder folder;
  if (run_subprocess({"nvidia-smi", "-q"}, current_environment(), folder / "nvidia-smi",
                     std::chrono::seconds(60)) != 0) {
    throw NoGpuError("`nvidia-smi -q` failed. Run it to see why, or give saved logs");
  }
  reader.read(folder / "nvidia-smi");
}

}  // namespace

int fleet_command(const Options& options) {
  const std::optional<double> price = chosen_price(options);
  std::vector<fleet::UsageCounter> counters = chosen_counters(options);
  Outputs outputs(options, output_rule(options));
  fleet::LogReader reader(counters, options.by);
  if (options.files.empty()) read_this_machine(reader);
  for (const std::string& file : options.files) reader.read(file, progress_line("reading"));
  if (reader.has_untimed && !(options.from + options.to + options.split).empty()) {
    throw InputError(
        "--from, --to and --split need logs with times, and some samples here have none");
  }

  std::vector<FleetReport> reports;
  reports.reserve(counters.size());
  for (fleet::UsageCounter& counter : counters) reports.push_back(std::move(counter).finish());
  std::vector<std::string> warnings = reader.warnings;
  warnings.insert(warnings.end(), reports[0].warnings.begin(), reports[0].warnings.end());
  if (!options.by.empty() && reports[0].owners.empty())
    warnings.push_back("--by: no GPU is assigned to a " + options.by);
  print_warnings(warnings);
  if (reports[0].gpus.empty())
    throw InputError(
        "there are no samples of any GPU, so nothing is known. Check the query and its period");

  outputs.show(fleet_page(reports, options, warnings), [&] {
    Json json = {{"source", to_string(Source::measured)}};
    json.update(Accounts{reports[0], price}.encode());
    json["periods"] = Json::array();
    for (const FleetReport& period : std::span(reports).subspan(1))
      json["periods"].push_back(Accounts{period, price}.encode());
    print_document(json, warnings);
  });
  return 0;
}

}  // namespace infill::cli
