#include "runtime/dispatch/request_demand.hpp"

#include <algorithm>

namespace infill {

Demand step_demand(const Profile& profile, const Step& step, Duration duration) {
  return step.kind == StepKind::kernel
             ? kernel_demand(profile.kernels.at(step.kernel), duration, profile.gpu)
             : idle_demand(duration);
}

Demand closure_demand(const Profile& profile, const RequestProfile& request) {
  std::vector<Demand> parts;
  for (const Step& step : request.steps) {
    if (step.gap > Duration{}) parts.push_back(idle_demand(step.gap));
    parts.push_back(step_demand(profile, step, exposed_time(step)));
  }
  Demand whole = mean_demand(parts);
  // A closure may launch kernels that the recording does not show, which could hang on a lane.
  whole.min_sms = Demand::whole_device;
  return whole;
}

Duration exposed_time(const Step& step) noexcept {
  return std::max(Duration{}, step.duration + std::min(step.gap, Duration{}));
}

}  // namespace infill
