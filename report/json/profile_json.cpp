#include "report/json/profile_json.hpp"

#include "profiler/kernel_name.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/profile/counters.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/scaling/scaling_model.hpp"
#include "report/figures/kernel_waste.hpp"

namespace infill {
namespace {

Json encode(Dim3 dim) { return Json::array({dim.x, dim.y, dim.z}); }

Json encode(const GeometryCurve& curve) {
  Json points = Json::array();
  for (const GeometryPoint& point : curve.points) points.push_back(encode_geometry(point));
  Json exhaustive = Json::array();
  for (const GeometryPoint& point : curve.exhaustive) exhaustive.push_back(encode_geometry(point));
  return {{"source", to_string(curve.source)},
          {"needed", encode_geometry(curve.needed())},
          {"points", points},
          {"exhaustive", exhaustive}};
}

}  // namespace

Json encode_geometry(const GeometryPoint& point) {
  return {{"blocks", point.blocks},
          {"threads", point.threads},
          {"duration_us", point.duration.count()}};
}

Json encode_kernel(const KernelProfile& kernel, const GpuSpec& gpu) {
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

void print_profile_json(const Profile& profile) {
  Json kernels = Json::array();
  for (const std::size_t index : kernels_by_waste(profile))
    kernels.push_back(encode_kernel(profile.kernels[index], profile.gpu));
  const std::optional<Control>& control = profile.control;
  const std::optional<TimeRange>& range = profile.time_range;
  const double kernel_us = Micros(profile.kernel_time()).count();
  print_document({{"source", to_string(profile.source)},
                  {"complete", profile.complete},
                  {"device", encode_gpu(profile.gpu)},
                  {"launches", profile.launches()},
                  {"requests", profile.requests.size()},
                  {"kernel_time_us", micros(profile.kernel_time())},
                  {"kernel_time_range_us",
                   range ? Json{range->low * kernel_us, range->high * kernel_us} : Json()},
                  {"single_pass", is_single_pass(profile)},
                  {"guessed_share", guessed_share(profile)},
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

}  // namespace infill
