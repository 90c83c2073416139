#include "report/json/fleet_json.hpp"

#include <infill/profile.hpp>

#include "report/figures/fleet_costs.hpp"
#include "report/json/document.hpp"

namespace infill {
namespace {

Json encode(const FleetCosts& costs, fleet::Usage usage) {
  return {{"occupancy", or_null(usage.occupancy())},
          {"gpu_hours", or_null(costs.hours(usage.known))},
          {"unoccupied_gpu_hours", or_null(costs.unoccupied_hours(usage))},
          {"unoccupied_cost", or_null(costs.cost(usage))}};
}

Json encode(const FleetCosts& costs) {
  const fleet::FleetReport& report = costs.report;
  Json json = {{"gpus", report.gpus.size()}};
  json.update(encode(costs, report.all));
  json.update(Json{{"peak_occupancy", or_null(report.peak)},
                   {"unknown_gpu_hours", or_null(costs.hours(report.unknown))},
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
    json["owners"].emplace_back(Json{{"name", name}, {"gpus", gpus}}).update(encode(costs, usage));
  }
  for (const auto& [name, model, gpus, usage] : report.gpus) {
    json["devices"]
        .emplace_back(Json{{"name", name}, {"model", model.empty() ? Json() : Json(model)}})
        .update(encode(costs, usage));
  }
  return json;
}

}  // namespace

void print_fleet_json(std::span<const fleet::FleetReport> reports, std::optional<double> price,
                      const std::vector<std::string>& warnings) {
  Json json = {{"source", to_string(Source::measured)}};
  json.update(encode(FleetCosts{reports[0], price}));
  json["periods"] = Json::array();
  for (const fleet::FleetReport& period : reports.subspan(1))
    json["periods"].push_back(encode(FleetCosts{period, price}));
  print_document(json, warnings);
}

}  // namespace infill
