#include "report/json/fleet_json.hpp"

#include <infill/profile.hpp>

#include "report/json/document.hpp"

namespace infill {
namespace {

using fleet::FleetReport;

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

// Returns the seconds since 1970, as a whole number where they are one.
Json encode_time(const FleetReport& report, std::optional<fleet::Time> time) {
  if (!time || !report.has_dates) return {};
  return *time % fleet::one_second == 0 ? Json(*time / fleet::one_second)
                                        : Json(fleet::in_seconds(*time));
}

Json encode_usage(const FleetReport& report, const fleet::Usage& usage) {
  const FleetFigures figures(report, usage);
  return {{"occupancy", or_null(usage.occupancy())},
          {"gpu_hours", or_null(figures.hours)},
          {"unoccupied_gpu_hours", or_null(figures.unoccupied)},
          {"unoccupied_cost", or_null(figures.unoccupied_cost)},
          {"free_gpu_hours", or_null(figures.free)},
          {"unused_gpu_hours", or_null(figures.unused)},
          {"held_idle_gpu_hours", or_null(figures.held_idle)},
          {"working_gpu_hours", or_null(figures.working)},
          {"unjudged_gpu_hours", or_null(figures.unjudged)},
          {"wasted_gpu_hours", or_null(figures.wasted)},
          {"wasted_cost", or_null(figures.wasted_cost)}};
}

Json encode_activity(const fleet::Activity& activity) {
  return {{"utilization", or_null(activity.utilization)},
          {"engine_activity", or_null(activity.engine)},
          {"sm_activity", or_null(activity.sm)},
          {"sm_occupancy", or_null(activity.sm_occupancy)}};
}

Json encode_owner(const FleetReport& report, const fleet::OwnerRow& owner) {
  Json json = {{"name", owner.name}, {"gpus", owner.gpus.size()}};
  json.update(encode_usage(report, owner.usage));
  json.update(Json{{"held", owner.held},
                   {"members", owner.members},
                   {"hosts", hosts_of(report, owner, false)},
                   {"cards", cards_of(report, owner)},
                   {"last_activity", encode_time(report, owner.last_active)},
                   {"ended", owner.has_ended},
                   {"action", text_or_null(action_of(owner))},
                   {"advice", text_or_null(advice_for(owner))}});
  return json;
}

Json encode_device(const FleetReport& report, const fleet::GpuRow& gpu) {
  Json json = {{"name", gpu.device.id},
               {"model", text_or_null(gpu.device.model)},
               {"host", text_or_null(gpu.device.host)}};
  json.update(encode_usage(report, gpu.usage));
  json.update(encode_activity(gpu.activity));
  json.update(Json{{"last_activity", encode_time(report, gpu.last_active)},
                   {"might_share", gpu.might_share}});
  return json;
}

Json encode_totals(const FleetReport& report) {
  Json json = {{"gpus", report.gpus.size()}};
  json.update(encode_usage(report, report.all));
  json.update(Json{{"free_cost", or_null(FleetFigures(report, report.all).free_cost)},
                   {"peak_occupancy", or_null(report.peak)},
                   {"unknown_gpu_hours", or_null(gpu_hours(report, report.unknown))},
                   {"assigned_occupancy", or_null(report.assigned.occupancy())}});
  json.update(encode_activity(report.activity));
  json["from"] = report.period ? encode_time(report, report.period->start) : Json();
  json["to"] = report.period ? encode_time(report, report.period->end) : Json();
  json["inferred"] = report.inferred;
  json["sharing"] = json["mig"] = Json::array();
  for (const auto& [model, gpus, fit_on] : report.sharing)
    json["sharing"].push_back({{"model", text_or_null(model)}, {"gpus", gpus}, {"fit_on", fit_on}});
  for (const auto& [profile, instances, free] : report.mig)
    json["mig"].push_back(
        {{"profile", text_or_null(profile)}, {"instances", instances}, {"free", free}});
  return json;
}

// Returns the rows that have a name. The others are GPUs, which `devices` lists.
LongList list_of_owners(std::string key, const FleetReport& report,
                        const std::vector<fleet::OwnerRow>& rows) {
  std::vector<const fleet::OwnerRow*> named;
  for (const fleet::OwnerRow& row : rows) {
    if (!row.name.empty()) named.push_back(&row);
  }
  return {std::move(key), named.size(),
          [&report, named](std::size_t i) { return encode_owner(report, *named[i]); }};
}

std::vector<LongList> lists_of(const FleetReport& report) {
  return {list_of_owners("owners", report, report.owners),
          list_of_owners("workloads", report, report.workloads),
          list_of_owners("namespaces", report, report.namespaces),
          {"devices", report.gpus.size(),
           [&report](std::size_t i) { return encode_device(report, report.gpus[i]); }}};
}

Json encode_period(const FleetReport& report) {
  Json json = encode_totals(report);
  for (const auto& [key, size, item] : lists_of(report)) {
    Json& items = json[key] = Json::array();
    for (std::size_t i = 0; i < size; ++i) items.push_back(item(i));
  }
  return json;
}

}  // namespace

void print_fleet_json(const FleetResult& result) {
  Json json = {{"source", to_string(Source::measured)}};
  json.update(encode_totals(result.reports[0]));
  std::vector<LongList> lists = lists_of(result.reports[0]);
  lists.push_back({"periods", result.reports.size() - 1,
                   [&](std::size_t i) { return encode_period(result.reports[i + 1]); }});
  print_document(json, result.warnings, lists);
}

}  // namespace infill
