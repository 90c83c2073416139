#include "report/json/json_output.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/profile/counters.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/scaling/scaling_model.hpp"
#include "report/json/json.hpp"

namespace infill {
namespace {

Json encode(Dim3 dim) { return Json::array({dim.x, dim.y, dim.z}); }

Json encode(const GeometryPoint& point) {
  return {{"blocks", point.blocks},
          {"threads", point.threads},
          {"duration_us", point.duration.count()}};
}

Json encode(const GeometryCurve& curve) {
  Json points = Json::array();
  for (const GeometryPoint& point : curve.points) points.push_back(encode(point));
  return {
      {"source", to_string(curve.source)}, {"needed", encode(curve.needed())}, {"points", points}};
}

Json encode(const KernelProfile& kernel, const GpuSpec& gpu) {
  const Occupancy fit = occupancy(kernel.footprint, gpu);
  const WasteCause cause = waste_cause(kernel, gpu);
  const bool timed = kernel.total > Duration{};  // Old traces round short kernels to 0 us.
  Json scaling = Json::array();
  for (const auto& [sms, duration] : kernel.scaling.points) {
    scaling.push_back({{"sms", sms}, {"duration_us", duration.count()}});
  }
  Json json = {{"name", kernel.name},
               {"short_name", short_name(kernel.name)},
               {"grid", encode(kernel.footprint.grid)},
               {"block", encode(kernel.footprint.block)},
               {"registers", kernel.footprint.registers},
               {"shared_bytes", kernel.footprint.shared_bytes},
               {"launches", kernel.launches},
               {"duration_us", kernel.mean().count()},
               {"total_us", micros(kernel.total)},
               {"blocks_per_sm", fit.blocks_per_sm},
               {"limited_by", to_string(fit.limited_by)},
               {"needed_sms", kernel.scaling.needed().sms},
               {"wasted_share", timed ? Json(1 - needed_share(kernel)) : Json()},
               {"waste_cause", cause == WasteCause::none ? Json() : Json(to_string(cause))},
               {"scaling_source", to_string(kernel.scaling.source)},
               {"scaling", scaling},
               {"elastic", kernel.elastic ? encode(*kernel.elastic) : Json()}};
  for (const auto& [key, counter] : counter_fields) json[key] = or_null(kernel.counters.*counter);
  return json;
}

Json encode(const TenantReport& tenant) {
  return {{"name", tenant.name},
          {"share", tenant.share},
          {"completed_per_s", tenant.completed_per_s},
          {"offered", tenant.offered},
          {"completed", tenant.completed},
          {"held_share", tenant.held_share},
          {"p50_us", micros(tenant.p50)},
          {"p99_us", micros(tenant.p99)},
          {"max_us", micros(tenant.max)},
          {"p99_rough", tenant.p99_is_rough()},
          {"alone_p99_us", micros(tenant.alone_p99)},
          {"target_us", micros(tenant.target)},
          {"target_met", or_null(tenant.target_met)},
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
          {"gpu_seconds_saved", policy.gpu_seconds_saved},
          {"geometric_mean_share", policy.geometric_mean_share},
          {"targets_met", policy.targets_met()},
          {"goodput", goodput ? Json(goodput->multiple) : Json()},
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

// Gives a measured policy or tenant the model's figures, and their errors: as ratios less 1, or
// for shares that can be near 0, as differences.
void compare(Json& measured, const Json& predicted, std::initializer_list<const char*> keys) {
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
    compare(json, model, {"work_rate", "saved_share", "reclaimed_share", "geometric_mean_share"});
    for (std::size_t i = 0; i < policy.tenants.size(); ++i) {
      compare(json["tenants"][i], model.is_null() ? Json() : model["tenants"][i],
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

}  // namespace

Json encode_gpu(const GpuSpec& gpu) {
  return {{"name", gpu.name},
          {"sms", gpu.sms},
          {"compute_capability", to_string(gpu.capability)},
          {"memory_bytes", gpu.memory > 0 ? Json(gpu.memory) : Json()}};
}

void print_document(const Json& body, const std::vector<std::string>& warnings) {
  Json document = {{"format", 1}, {"warnings", warnings}};
  document.update(body);
  fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_json(const Profile& profile, const std::vector<std::size_t>& order) {
  Json kernels = Json::array();
  for (const std::size_t index : order)
    kernels.push_back(encode(profile.kernels[index], profile.gpu));
  const std::optional<Control>& control = profile.control;
  print_document({{"source", to_string(profile.source)},
                  {"complete", profile.complete},
                  {"device", encode_gpu(profile.gpu)},
                  {"launches", profile.launches()},
                  {"requests", profile.requests.size()},
                  {"kernel_time_us", micros(profile.kernel_time())},
                  {"busy_us", micros(profile.busy)},
                  {"gap_us", profile.is_timeline ? micros(profile.span - profile.busy) : Json()},
                  {"stream_waits", profile.is_timeline ? Json(profile.stream_waits) : Json()},
                  {"peak_memory_bytes", or_null(profile.peak_memory)},
                  {"controlled_share", control ? Json(control->controlled_share()) : Json()},
                  {"default_stream_share", control ? Json(control->default_stream) : Json()},
                  {"whole_graph_share", control ? Json(control->whole_graphs) : Json()},
                  {"unmeasured", profile.unmeasured},
                  {"wasted_share", or_null(profile.wasted_share())},
                  {"kernels", kernels}},
                 profile.warnings);
}

void print_json(const Report& report, const Scenario& scenario) {
  const Report* const model = report.prediction.get();
  Json pairs = Json::array();
  for (std::size_t i = 0; i < report.pairs.size(); ++i) {
    pairs.push_back(
        {{"policies", encode(report.pairs[i], model != nullptr ? &model->pairs[i] : nullptr)}});
  }
  Json kernels = Json::array();
  for (const TenantSpec* tenant : scenario.distinct_workloads()) {
    if (!scenario.sweep) break;
    for (const KernelProfile& kernel : tenant->profile->kernels) {
      kernels.emplace_back(encode(kernel, report.gpu))["tenant"] = tenant->name;
    }
  }
  print_document(
      {{"source", report.source},
       {"device", encode_gpu(report.gpu)},
       {"duration_us", micros(report.duration)},
       {"seed", report.seed},
       {"seeds", report.seeds},
       {"tuned", report.is_tuned},
       {"lanes", to_string(scenario.lanes)},
       {"assumptions", report.assumptions},
       {"settled", or_null(report.is_settled)},
       {"card", report.card ? encode(*report.card) : Json()},
       {"policies", encode(report.policies, model != nullptr ? &model->policies : nullptr)},
       {"pairs", pairs},
       {"kernels", kernels}},
      report.warnings);
}

void print_json(const Diagnosis& diagnosis) {
  Json gpus = Json::array();
  for (const GpuSpec& gpu : diagnosis.gpus) gpus.push_back(encode_gpu(gpu));
  Json checks = Json::array();
  for (const auto& [name, ok, detail] : diagnosis.checks) {
    checks.push_back({{"name", name}, {"ok", ok}, {"detail", detail}});
  }
  print_document({{"version", INFILL_VERSION},
                  {"commands",
                   {{"profile", true},
                    {"predict", true},
                    {"record", diagnosis.can_record},
                    {"bench", diagnosis.can_run}}},
                  {"devices", gpus},
                  {"checks", checks}},
                 {});
}

}  // namespace infill
