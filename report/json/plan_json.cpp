#include "report/json/plan_json.hpp"

#include <map>

#include "bench/study/load.hpp"
#include "report/figures/plan_figures.hpp"
#include "report/json/document.hpp"

namespace infill {
namespace {

// Returns false for a failure, and for a success true only if it was tested.
Json if_tested(bool is_success, bool is_tested) {
  return is_success && !is_tested ? Json() : Json(is_success);
}

Json encode(const Plan& plan, const PlannedGpu& gpu, std::size_t number, const Outcome& outcome) {
  const TenantSpec& spec = plan.scenario.tenants[outcome.replica.tenant];
  const Need& need = plan.needs[outcome.replica.tenant];
  const std::optional<TimeRange>& range = spec.profile->time_range;
  const bool is_tested = outcome.is_tested && plan.scenario.is_complete();
  return {{"name", plan.name_of(outcome.replica)},
          {"tenant", spec.name},
          {"replicas", outcome.replica.count},
          {"gpu", number},
          {"gpus", gpu.count},
          {"node", gpu.node},
          {"instance", or_null(outcome.instance)},
          {"profile", outcome.instance ? Json(gpu.layout[*outcome.instance]) : Json()},
          {"mps_percentage", outcome.percentage < 100 ? Json(outcome.percentage) : Json()},
          {"share", outcome.share},
          {"completed_per_s", outcome.completed_per_s},
          {"peak_per_s", spec.arrivals ? Json(need.peak.rate / outcome.replica.count) : Json()},
          {"offered", outcome.offered},
          {"time_range", range ? Json{range->low, range->high} : Json()},
          {"capture_gain", need.is_launch_bound ? Json(need.time / need.gpu_time) : Json()},
          {"p50_us", micros(outcome.p50)},
          {"p99_us", micros(outcome.p99)},
          {"p99_rough", is_rough_p99(outcome.offered)},
          {"target_us", micros(need.goal.target)},
          {"target_met", need.goal.target ? if_tested(outcome.is_served, is_tested) : Json()}};
}

Json encode(const Survey& survey, const Plan& plan, const Placement& placement) {
  Json layouts = Json::array();
  Json names = Json::array();
  std::map<Replica, Json> tenants;
  const bool has_layouts =
      std::ranges::any_of(placement.gpus, [](auto& gpu) { return !gpu.layout.empty(); });
  for (const PlannedGpu& gpu : placement.gpus) {
    if (has_layouts) layouts.insert(layouts.end(), gpu.count, Json(gpu.layout));
    Json here = Json::array();
    for (const Outcome& outcome : gpu.tenants) {
      here.push_back(plan.name_of(outcome.replica));
      tenants[outcome.replica] = encode(plan, gpu, names.size(), outcome);
    }
    names.insert(names.end(), gpu.count, here);
  }
  const PlacementTotals totals = totals_of(survey, plan, placement);
  Json json = {
      {"gpus", placement.gpu_count()},
      {"gpus_needed", placement.needed},
      {"gpus_saved", totals.gpus_saved},
      {"spare_gpus", placement.spare_gpus},
      {"nodes", placement.nodes},
      {"targets_met", if_tested(placement.works(), plan.tests(placement))},
      {"cost_per_hour",
       plan.price ? Json(*plan.price * static_cast<double>(placement.gpu_count())) : Json()},
      {"cost_per_month", or_null(totals.cost)},
      {"node_cost_per_month", or_null(totals.node_cost)},
      {"batch_shortfall_gpus", placement.batch_shortfall},
      {"batch_cost_per_month", or_null(totals.batch_cost)},
      {"saving_per_month", or_null(totals.saving)},
      {"work_rate", totals.work_rate},
      {"completed_per_s", totals.completed_per_s},
      {"geometric_mean_share", placement.geometric_mean_share()},
      {"layouts", layouts},
      {"placement", names},
      {"tenants", Json::array()}};
  for (const auto& tenant : tenants) json["tenants"].push_back(tenant.second);
  return json;
}

Json encode(const Survey& survey, const Plan& plan, const ModePlan& mode) {
  Json json = {{"name", mode.mode->name},
               {"available", mode.placement.has_value()},
               {"allowed", mode.is_allowed},
               {"verdict", mode.placement ? Json(verdict_of(plan, mode)) : Json()},
               {"reason", mode.reason},
               {"isolates",
                {{"memory", mode.mode->isolates_memory()},
                 {"faults", mode.mode->isolates_faults()},
                 {"performance", mode.mode->isolates_performance()}}},
               {"goodput", mode.curve ? Json(mode.curve->goodput) : Json()},
               {"load_curve", Json::array()}};
  for (const auto& [load, p99] : mode.curve.value_or(LoadCurve{}).points)
    json["load_curve"].push_back({{"load", load}, {"p99_over_target", p99}});
  // A mode that the card lacks still has every key, with null or an empty list as its value.
  Json figures = encode(survey, plan, mode.placement.value_or(Placement{}));
  for (Json& figure : figures) {
    if (!mode.placement && !figure.is_array()) figure = nullptr;
  }
  json.update(figures);
  return json;
}

Json encode(const Survey& survey, const Plan& plan) {
  const ModePlan& best = plan.best();
  const bool is_tested = best.placement && plan.tests(*best.placement);
  Json json = {{"device", encode_gpu(plan.scenario.gpu)},
               {"price", or_null(plan.price)},
               {"recommended", best.mode->name},
               {"best_unmodified", plan.modes[plan.best_unmodified].mode->name},
               {"verdict", verdict_of(plan, best)},
               {"suffices", if_tested(best.shortcoming.empty(), is_tested)},
               {"targets_met", if_tested(best.placement && best.placement->works(), is_tested)},
               {"assumptions", assumptions_of(plan, survey.options)},
               {"modes", Json::array()}};
  for (const ModePlan& mode : plan.modes) json["modes"].push_back(encode(survey, plan, mode));
  return json;
}

}  // namespace

void print_plan_json(const Survey& survey, const std::string& currency,
                     const std::vector<std::string>& exported) {
  const Plan& plan = survey.plans[0];
  Json json = {
      {"source", to_string(Source::predicted)},
      {"duration_us", plan.scenario.is_duration_given ? micros(plan.scenario.duration) : Json()},
      {"seed", plan.scenario.seed},
      {"headroom", survey.options.trials.headroom},
      {"currency", currency},
      {"present", nullptr},
      {"replayed", replayed_in(plan)},
      {"exported", exported}};
  if (const std::optional<Survey::Fleet>& now = survey.now) {
    json["present"] = {{"device", encode_gpu(now->gpu)},
                       {"gpus", now->gpus},
                       {"cost_per_month", or_null(present_cost(survey))}};
  }
  json.update(encode(survey, plan));
  json["other_cards"] = Json::array();
  for (const Plan& other : std::span(survey.plans).subspan(1))
    json["other_cards"].push_back(encode(survey, other));
  for (const auto& [gpu, reason] : survey.refused) {
    json["other_cards"].push_back({{"device", encode_gpu(gpu)},
                                   {"recommended", nullptr},
                                   {"suffices", false},
                                   {"reason", reason},
                                   {"modes", Json::array()}});
  }
  print_document(json, texts_of(plan.scenario.warnings));
}

}  // namespace infill
