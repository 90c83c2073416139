#include "runtime/dispatch/request_demand.hpp"

#include <algorithm>

#include "profiler/scaling/scaling_model.hpp"

namespace infill {

Demand closure_demand(const Profile& profile, const RequestProfile& request) {
  std::vector<Demand> parts = {idle_demand(request.host_time)};
  for (const Step& step : request.steps) {
    if (step.gap > Duration{}) parts.push_back(idle_demand(step.gap));
    parts.push_back(step.kind == StepKind::kernel ? kernel_demand(profile.kernels.at(step.kernel),
                                                                  exposed_time(step), profile.gpu)
                                                  : idle_demand(exposed_time(step)));
  }
  Demand whole = mean_demand(parts);
  // A closure may launch kernels that the recording does not show, which could hang on a lane.
  whole.min_sms = Demand::whole_device;
  return whole;
}

Demand typical_closure(const Profile& profile) {
  std::vector<Demand> demands;
  demands.reserve(profile.requests.size());
  for (const RequestProfile& request : profile.requests)
    demands.push_back(closure_demand(profile, request));
  const auto median = demands.begin() + (std::ssize(demands) / 2);
  std::ranges::nth_element(demands, median, {}, &Demand::duration);
  return *median;
}

bool has_measured_loads(const KernelProfile& kernel) noexcept {
  return kernel.scaling.source != Source::predicted || kernel.counters != Counters{};
}

Demand timed_demand(const KernelKey& kernel, Duration time, const GpuSpec& gpu) {
  KernelProfile timed{
      .name = kernel.name, .footprint = kernel.footprint, .launches = 1, .total = time};
  predict_scaling(timed, gpu);
  return kernel_demand(timed, time, gpu);
}

Demand as_graph_node(Demand demand, bool can_be_rebuilt) noexcept {
  if (!can_be_rebuilt) demand.min_sms = Demand::whole_device;
  return demand;
}

Demand as_elastic(Demand demand) noexcept {
  demand.min_sms = 1;
  demand.is_elastic = true;
  return demand;
}

Duration exposed_time(const Step& step) noexcept {
  return std::max(Duration{}, step.duration + std::min(step.gap, Duration{}));
}

}  // namespace infill
