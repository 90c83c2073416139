#include "report/json/study_json.hpp"

#include "bench/study/comparison.hpp"
#include "bench/study/kernel_sizes.hpp"
#include "report/json/document.hpp"
#include "report/json/profile_json.hpp"

namespace infill {
namespace {

Json encode(const TenantReport& tenant) {
  return {{"name", tenant.name},
          {"share", tenant.share},
          {"completed_per_s", tenant.completed_per_s},
          {"offered", tenant.offered},
          {"completed", tenant.completed},
          {"held_share", tenant.held_share},
          {"lane_sms", tenant.lane_sms},
          {"off_lane_share", or_null(tenant.off_lane_share)},
          {"time_range",
           tenant.time_range ? Json{tenant.time_range->low, tenant.time_range->high} : Json()},
          {"p50_us", micros(tenant.p50)},
          {"p99_us", micros(tenant.p99)},
          {"max_us", micros(tenant.max)},
          {"p99_rough", tenant.p99_is_rough()},
          {"alone_p99_us", micros(tenant.alone_p99)},
          {"target_us", micros(tenant.target)},
          {"target_met", tenant.is_untested ? Json() : or_null(tenant.target_met)},
          {"left_out_share", tenant.left_out_share},
          {"limited_by", tenant.limit.cause},
          {"explanation", tenant.limit.detail},
          {"capture_gain", or_null(tenant.capture_gain)},
          {"ci95",
           {{"share", or_null(tenant.share_margin)}, {"p99_us", or_null(tenant.p99_margin_us)}}}};
}

Json encode(const PolicyReport& policy) {
  Json tenants = Json::array();
  for (const TenantReport& tenant : policy.tenants) tenants.push_back(encode(tenant));
  const std::optional<Goodput>& goodput = policy.goodput;
  return {{"name", policy.name},
          {"verdict", policy.verdict()},
          {"work_rate", policy.work_rate},
          {"saved_share", or_null(policy.saved_share)},
          {"reclaimed_share", or_null(policy.reclaimed_share)},
          {"reclaimable_share", or_null(policy.reclaimable_share)},
          {"gpu_seconds_saved", policy.gpu_seconds_saved},
          {"geometric_mean_share", policy.geometric_mean_share},
          {"targets_met",
           policy.targets_met() && !policy.is_tested() ? Json() : Json(policy.targets_met())},
          {"goodput", goodput ? Json(goodput->multiple) : Json()},
          {"goodput_tested", goodput ? Json(goodput->is_tested) : Json()},
          {"ran_as", policy.choice.text()},
          {"goodput_ran_as", goodput ? Json(goodput->policy.text()) : Json()},
          {"ci95",
           {{"work_rate", or_null(policy.work_rate_margin)},
            {"saved_share", or_null(policy.saved_margin)},
            {"reclaimed_share", or_null(policy.reclaimed_margin)},
            {"geometric_mean_share", or_null(policy.geometric_mean_margin)},
            {"goodput", goodput ? or_null(goodput->margin) : Json()}}},
          {"tenants", tenants}};
}

// Adds "predicted" and "error" objects with these keys to a measured policy or tenant. An error is
// relative to the measurement, except for the saved and reclaimed shares: they can be near 0, so
// their errors are differences.
void add_predictions(Json& measured, const Json& predicted,
                     std::initializer_list<const char*> keys) {
  measured["predicted"] = measured["error"] = nullptr;
  if (predicted.is_null()) return;
  for (const char* const key : keys) {
    measured["predicted"][key] = predicted[key];
    measured["error"][key] = nullptr;
    if (predicted[key].is_null() || measured[key].is_null()) continue;
    const double truth = measured[key];
    const double difference = predicted[key].get<double>() - truth;
    if (std::string_view(key).ends_with("ed_share")) {
      measured["error"][key] = difference;
    } else if (truth != 0) {
      measured["error"][key] = difference / truth;
    }
  }
}

Json encode(const std::vector<PolicyReport>& policies, const std::vector<PolicyReport>* predicted) {
  Json list = Json::array();
  for (const PolicyReport& policy : policies) {
    Json json = encode(policy);
    const Json model = predicted != nullptr ? encode(predicted->at(list.size())) : Json();
    add_predictions(json, model,
                    {"work_rate", "saved_share", "reclaimed_share", "geometric_mean_share"});
    for (std::size_t i = 0; i < policy.tenants.size(); ++i) {
      add_predictions(json["tenants"][i], model.is_null() ? Json() : model["tenants"][i],
                      {"share", "p50_us", "p99_us"});
    }
    list.push_back(std::move(json));
  }
  return list;
}

Json encode(const CardRecord& card) {
  return {{"driver", or_null(card.driver)},
          {"cuda", card.cuda},
          {"lowest_sm_mhz", or_null(card.lowest_sm_mhz)},
          {"highest_sm_mhz", or_null(card.highest_sm_mhz)},
          {"memory_mhz", or_null(card.memory_mhz)},
          {"throttled", or_null(card.was_throttled)}};
}

Json encode(const std::vector<MixReport>& mixes, const std::vector<MixReport>* predicted) {
  Json list = Json::array();
  for (const MixReport& mix : mixes)
    list.push_back(
        {{"policies", encode(mix, predicted != nullptr ? &predicted->at(list.size()) : nullptr)}});
  return list;
}

Json encode(const std::optional<Mean>& mean) {
  if (!mean) return nullptr;
  return {{"mean", mean->value},
          {"ci95", or_null(mean->margin)},
          {"least", mean->least},
          {"count", mean->count}};
}

Json encode_comparisons(const std::vector<MixReport>& mixes) {
  Json list = Json::array();
  for (const Comparison& policy : compare_policies(mixes)) {
    list.push_back({{"name", policy.name},
                    {"saved_share", encode(policy.saved_share)},
                    {"reclaimed_share", encode(policy.reclaimed_share)},
                    {"over_streams", encode(policy.over_streams)},
                    {"over_equal", encode(policy.over_equal)}});
  }
  return list;
}

Json encode(const KernelSizes& sizes) {
  return {{"asked", encode_geometry(sizes.asked)},   {"resident", encode_geometry(sizes.resident)},
          {"needed", encode_geometry(sizes.needed)}, {"granted", encode_geometry(sizes.granted)},
          {"exhaustive", sizes.is_exhaustive},       {"slowdown", sizes.slowdown}};
}

Json encode_swept_kernels(const Scenario& scenario) {
  Json kernels = Json::array();
  for (const TenantSpec* tenant : swept_tenants(scenario)) {
    for (const KernelProfile& kernel : tenant->profile->kernels) {
      const std::optional<KernelSizes> sizes = kernel_sizes(kernel, scenario.gpu);
      Json& json = kernels.emplace_back(encode_kernel(kernel, scenario.gpu));
      json["tenant"] = tenant->name;
      json["sizes"] = sizes ? encode(*sizes) : Json();
      json["threads_saved_share"] = sizes ? or_null(sizes->threads_saved_share) : Json();
    }
  }
  return kernels;
}

}  // namespace

void print_study_json(const Report& report, const Scenario& scenario) {
  const Report* const model = report.prediction.get();
  const std::optional<Mean> saved = threads_saved(scenario);
  Json what_if = Json::object();
  for (const Alternative& alternative : report.alternatives)
    what_if[alternative.name] = encode(alternative.subject);
  print_document(
      {{"source", report.source},
       {"device", encode_gpu(report.gpu)},
       {"duration_us", micros(report.duration)},
       {"seed", report.seed},
       {"seeds", report.seeds},
       {"tuned", report.is_tuned},
       {"lanes", to_string(scenario.lanes)},
       {"assumptions", report.assumptions},
       {"replayed", report.replayed},
       {"settled", or_null(report.is_settled)},
       {"card", report.card ? encode(*report.card) : Json()},
       {"policies", encode(report.policies, model != nullptr ? &model->policies : nullptr)},
       {"what_if", what_if},
       {"pairs", encode(report.pairs, model != nullptr ? &model->pairs : nullptr)},
       {"mixes", encode(report.mixes, model != nullptr ? &model->mixes : nullptr)},
       {"over_pairs", encode_comparisons(report.pairs)},
       {"over_mixes", encode_comparisons(report.mixes)},
       {"kernels", encode_swept_kernels(scenario)},
       {"threads_saved_share", saved ? Json(saved->value) : Json()},
       {"ci95", {{"threads_saved_share", saved ? or_null(saved->margin) : Json()}}}},
      report.warnings);
}

}  // namespace infill
