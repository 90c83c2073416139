#include "report/files/owner_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "report/files/csv_cell.hpp"

namespace infill {

void write_owners(OutputFile& csv, const FleetResult& result) {
  // base/output/output_rule.cpp recognises an earlier table by the start of this header.
  csv.write(
      "owner,wasted_gpu_hours,wasted_cost,action,advice,gpus,hosts,cards,last_activity,gpu_hours,"
      "unused_gpu_hours,held_idle_gpu_hours,working_gpu_hours,members,devices\n");
  const fleet::FleetReport& report = result.reports[0];
  const auto text = [](std::string_view cell) {
    return csv_cell(printable(cell, cell.size() + 3));
  };
  const auto list = [&](const std::vector<std::string>& items) {
    return text(fmt::format("{}", fmt::join(items, ", ")));
  };
  const auto number = [](std::optional<double> value) {
    return value ? fmt::format("{:.4f}", *value) : "";
  };
  const auto date = [&](std::optional<fleet::Time> time) {
    return time && report.has_dates ? result.clock.format(time.value_or(0)) : "";
  };
  for (const fleet::OwnerRow& owner : result.list()) {
    const FleetFigures figures(report, owner.usage);
    std::vector<std::string> devices;
    devices.reserve(owner.gpus.size());
    for (const std::size_t gpu : owner.gpus) devices.push_back(report.gpus[gpu].device.id);
    const std::vector<std::string> cells = {text(owner.name),
                                            number(figures.wasted),
                                            number(figures.wasted_cost),
                                            text(action_of(owner)),
                                            text(advice_for(owner)),
                                            std::to_string(owner.held),
                                            list(hosts_of(report, owner, true)),
                                            list(cards_of(report, owner)),
                                            date(owner.last_active),
                                            number(figures.hours),
                                            number(figures.unused),
                                            number(figures.held_idle),
                                            number(figures.working),
                                            list(owner.members),
                                            list(devices)};
    csv.write(fmt::format("{}\n", fmt::join(cells, ",")));
  }
}

}  // namespace infill
