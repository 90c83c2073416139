#include "planner/trials/card.hpp"

#include "bench/scenario/timeline.hpp"
#include "bench/study/limits.hpp"
#include "profiler/profile/profile_ops.hpp"

namespace infill {
namespace {

// Returns the scenario with each distinct profile replaced by what `change` makes of it.
template <class Change>
Scenario with_profiles(Scenario scenario, Change change) {
  std::map<const Profile*, std::shared_ptr<const Profile>> changed;
  for (TenantSpec& tenant : scenario.tenants) {
    auto& profile = changed[tenant.profile.get()];
    if (!profile) profile = std::make_shared<Profile>(change(*tenant.profile));
    tenant.profile = profile;
  }
  return scenario;
}

Scenario at_slow_end(const Scenario& scenario) {
  return with_profiles(scenario, [](Profile profile) {
    if (!profile.time_range) return profile;
    const double factor = profile.time_range->high;
    for (KernelProfile& kernel : profile.kernels) scale_curves(kernel, factor);
    scale_kernel_times(profile, std::vector(profile.kernels.size(), factor));
    return profile;
  });
}

// Returns the profile as it would be on a MIG instance. Launches do not wait for kernels, so the
// host keeps its pace: when a kernel takes longer, the idle gaps after it shrink by as much. The
// model treats a kernel under an MPS cap in the same way.
Profile on_instance(const Profile& whole, const MigProfile& instance) {
  Profile profile = retarget(whole, instance.gpu);
  for (std::size_t i = 0; i < profile.requests.size(); ++i) {
    Duration behind{};
    for (std::size_t at = 0; Step & step : profile.requests[i].steps) {
      const Duration used = std::clamp(step.gap, Duration{}, behind);
      step.gap -= used;
      const Duration longer = step.duration - whole.requests[i].steps[at++].duration;
      behind += std::max(longer, Duration{}) - used;
    }
  }
  return profile;
}

auto traits_of(const TenantSpec& spec, const Goal& goal) {
  const Arrivals arrivals = spec.arrivals.value_or(Arrivals{});
  return std::tuple(spec.profile.get(), spec.launch, arrivals.rate, arrivals.pattern,
                    arrivals.traffic.get(), spec.has_target(), goal.target, spec.weight,
                    spec.memory);
}

}  // namespace

CardModel::CardModel(const Scenario& scenario, std::span<const Goal> goals)
    : mig_(mig_profiles(scenario.gpu)),
      processes_{at_slow_end(scenario)},
      one_process_{processes_.scenario} {
  Conditions conditions = scenario.calibration.conditions;
  one_process_.platform = make_model_platform(one_process_.scenario, conditions);
  conditions.launcher = Launcher::processes;
  // No policy acts on a curve in these modes, so an error in one would only be luck.
  conditions.curve_noise = 0;
  processes_.platform = make_model_platform(processes_.scenario, conditions);
  for (const MigProfile& profile : mig_) {
    Device& device = instances_[&profile] = {with_profiles(
        processes_.scenario, [&](const Profile& whole) { return on_instance(whole, profile); })};
    device.scenario.gpu = profile.gpu;
    device.platform = make_model_platform(device.scenario, conditions);
  }

  std::map<decltype(traits_of({}, {})), std::size_t> kinds;
  for (const TenantSpec& spec : processes_.scenario.tenants) {
    const std::size_t tenant = needs_.size();
    const std::size_t kind =
        kinds.try_emplace(traits_of(spec, goals[tenant]), tenant).first->second;
    copies_[kind].push_back(tenant);
    if (kind != tenant) {
      needs_.push_back(needs_[kind]);
      continue;
    }
    needs_.push_back(
        {.goal = goals[tenant],
         .time = mean_time(*spec.profile, spec.unmodified_launch_mode(), conditions.costs),
         .captured_time = mean_time(*spec.profile, spec.launch_mode(), conditions.costs),
         .gpu_time = mean_time(*spec.profile, LaunchMode::graph, conditions.costs),
         .peak = spec.arrivals ? peak_of(*spec.arrivals, goals[tenant].target.value_or(Duration{}))
                               : Peak{},
         .is_launch_bound = capture_gain(spec, spec.unmodified_launch_mode()).has_value(),
         .kind = kind});
  }
}

const CardModel::Device& CardModel::device(Sharing sharing, const MigProfile* instance) const {
  if (instance != nullptr) return instances_.at(instance);
  return sharing == Sharing::infill ? one_process_ : processes_;
}

std::optional<Duration> CardModel::bound(std::size_t tenant, Sharing sharing,
                                         double headroom) const {
  // Noise and the calls that launch a request add up to about this much to its time alone.
  constexpr double noise = 1.05;
  constexpr Micros calls(25);
  const Goal& goal = needs_[tenant].goal;
  if (!goal.target) return std::nullopt;
  Micros least = noise * goal.alone_p99;
  for (std::size_t i = 0; i < scenario().tenants[tenant].profile->requests.size(); ++i)
    least =
        std::max<Micros>(least, (noise * device(sharing).platform->time_alone(tenant, i)) + calls);
  const Micros target = *goal.target;
  return std::chrono::round<Duration>(std::clamp(least, (1 - headroom) * target, target));
}

}  // namespace infill
