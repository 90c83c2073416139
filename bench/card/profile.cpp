#include "bench/card/profile.hpp"

#include "bench/card/recording.hpp"
#include "kernels/launch/stopwatch.hpp"
#include "kernels/launch/sweep.hpp"
#include "kernels/probes/probe_context.hpp"
#include "profiler/cards/conditions.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "runtime/dispatch/lane_proof.hpp"

namespace infill {
namespace {

using Enqueue = std::function<void(CUstream)>;

// Returns the time of the enqueued work when it runs back to back, less the gap that follows it on
// a stream.
Micros time_less_gap(const Enqueue& enqueue, CUstream stream) {
  const Duration period = kernels::time_back_to_back(stream, [&] { enqueue(stream); });
  return std::max<Duration>({period - HostCosts().stream_gap, period / 2, Duration(1)});
}

// Multiplies one kernel's time by `factor` throughout the profile, including its curves and steps.
void scale_kernel_time(Profile& profile, std::uint32_t index, double factor) {
  KernelProfile& kernel = profile.kernels[index];
  const auto scaled = [&](Duration time) {
    return std::max(Duration(1), std::chrono::round<Duration>(time * factor));
  };
  const Duration change = scaled(kernel.total) - kernel.total;
  for (Duration* sum : {&kernel.total, &profile.busy, &profile.span}) *sum += change;
  for (auto* counter : {&kernel.counters.dram, &kernel.counters.sm}) {
    if (*counter) *counter = std::min(1.0, **counter / factor);
  }
  for (ScalingPoint& point : kernel.scaling.points) point.duration *= factor;
  if (kernel.elastic) {
    for (GeometryPoint& point : kernel.elastic->points) point.duration *= factor;
  }
  for (RequestProfile& request : profile.requests) {
    for (Step& step : request.steps) {
      if (step.kind == StepKind::kernel && step.kernel == index)
        step.duration = scaled(step.duration);
    }
  }
}

// A `Timer` times and sweeps a workload's kernels by the host's clock, and updates its profile.
class Timer {
 public:
  Timer(Profile& profile, CUdevice device, const Scenario& scenario)
      : profile_(profile),
        device_(device),
        sweeps_(scenario.sweep),
        lanes_(scenario.lanes),
        proof_(load_lane_proof(device_uuid(device), driver().version)) {}

  void time_kernel(std::uint32_t index, const KernelLaunch& launch) {
    KernelProfile& kernel = profile_.kernels[index];
    const auto at = [&](Geometry geometry) -> Enqueue {
      return [&launch, geometry](CUstream stream) { launch_kernel(launch, geometry, stream); };
    };
    const Enqueue textbook = at(kernels::textbook_geometry(launch));
    scale_kernel_time(profile_, index, time_less_gap(textbook, stream_.get()) / kernel.mean());
    if (sweeps_ && launch.extent()) {
      kernel.elastic =
          kernels::sweep_geometry(kernel.footprint, profile_.gpu, [&](const Footprint& tried) {
            return time_less_gap(at({tried.grid, tried.block}), stream_.get());
          });
      kernel.elastic->source = profile_.source;
    }
    if (const auto curve = sweep_lanes(textbook, kernel.mean(), !proof_ || proof_->kernels))
      kernel.scaling = *curve;
  }

  // Sweeps a library's request over SMs. A library may choose other kernels on a narrow lane, so
  // each kernel gets the curve of the whole request.
  void sweep_library(const kernels::Workload& workload) {
    if (!sweeps_) return;
    const Micros whole = time_whole(workload);
    const auto curve = sweep_lanes([&](CUstream stream) { workload.enqueue(stream); }, whole,
                                   proof_ && proof_->libraries);
    if (!curve) return;
    for (KernelProfile& kernel : profile_.kernels) {
      kernel.scaling = *curve;
      for (ScalingPoint& point : kernel.scaling.points) point.duration *= kernel.mean() / whole;
    }
  }

  // Times a library's request. The host's clock cannot time its launches apart, so each kernel gets
  // its estimated part of the whole.
  void time_library(const kernels::Workload& workload) {
    Micros expected{};
    for (const Step& step : profile_.requests[0].steps) expected += step.duration;
    const double factor = time_whole(workload) / expected;
    for (std::uint32_t index = 0; index < profile_.kernels.size(); ++index)
      scale_kernel_time(profile_, index, factor);
    profile_.warnings.emplace_back(
        "a request was timed whole, and its kernels' parts of it are estimated");
  }

 private:
  Micros time_whole(const kernels::Workload& workload) {
    return time_less_gap([&](CUstream stream) { workload.launch(stream); }, stream_.get());
  }

  // Returns the work's scaling curve, measured on green contexts, or nullopt if the sweep is off or
  // fails. `is_safe` says whether the lane proof allows this work on a narrow lane.
  std::optional<ScalingCurve> sweep_lanes(const Enqueue& enqueue, Micros whole, bool is_safe) {
    if (!sweeps_ || lanes_ == GreenLanes::off) return std::nullopt;
    try {
      if (!is_safe && lanes_ != GreenLanes::all)
        throw Error("`infill doctor` has not proved green lanes for this work");
      const auto group = static_cast<int>(std::max(1U, all_sms(device_).sm.minSmPartitionSize));
      return kernels::sweep_sms({profile_.gpu.sms, whole}, group, [&](int sms) {
        const CUdevResource granted =
            split_sms(device_, static_cast<unsigned>(sms), 1).groups.at(0);
        const probes::GreenLane lane(device_, granted);
        return ScalingPoint{static_cast<int>(granted.sm.smCount),
                            time_less_gap(enqueue, lane.stream())};
      });
    } catch (const Error& error) {
      profile_.warnings.push_back(std::string("its curve over SMs is predicted: ") + error.what());
      return std::nullopt;
    }
  }

  Profile& profile_;
  CUdevice device_;
  bool sweeps_;
  GreenLanes lanes_;
  std::optional<LaneProof> proof_;
  OwnedStream stream_ = make_stream();
};

// Gives the built-in kernels their recorded times, and scales their counters and curves to match.
void take_times(Profile& profile, const Profile& recorded) {
  for (std::uint32_t index = 0; index < profile.kernels.size(); ++index) {
    const KernelProfile& kernel = profile.kernels[index];
    const auto seen = std::ranges::find(recorded.kernels, kernel.name, &KernelProfile::name);
    if (seen == recorded.kernels.end()) throw Error("CUPTI did not record " + kernel.name);
    scale_kernel_time(profile, index, seen->mean() / kernel.mean());
  }
}

}  // namespace

Profile time_on_card(const kernels::Workload& workload, Profile profile, CUdevice device,
                     const Scenario& scenario) {
  const std::vector<KernelLaunch>& launches = workload.kernels();
  std::optional<Profile> recorded;
  std::vector<std::string> warnings;
  try {
    recorded = record_warm_up(workload, profile.gpu);
  } catch (const CudaError&) {
    throw;
  } catch (const Error& error) {
    warnings.push_back(std::string("it was timed by the host's clock, without CUPTI: ") +
                       error.what());
  }
  if (recorded && launches.empty()) profile = *recorded;
  profile.source = driver().is_test_driver ? Source::estimated : Source::measured;
  profile.warnings = std::move(warnings);

  Timer timer(profile, device, scenario);
  if (launches.empty()) {
    if (!recorded) timer.time_library(workload);
    timer.sweep_library(workload);
  } else {
    // A sweep uses the host's clock, so it needs the kernel's own time by that clock too.
    std::set<std::uint32_t> timed;
    for (std::size_t i = 0; i < launches.size() && (!recorded || scenario.sweep); ++i) {
      const std::uint32_t kernel = profile.requests[0].steps.at(i).kernel;
      if (timed.insert(kernel).second) timer.time_kernel(kernel, launches[i]);
    }
    if (recorded) take_times(profile, *recorded);
  }
  predict_curves(profile);
  if (driver().is_test_driver) {
    profile.warnings.emplace_back("its times come from the test driver, and mean nothing");
    for (KernelProfile& kernel : profile.kernels) {
      if (kernel.scaling.source == Source::measured) kernel.scaling.source = Source::estimated;
    }
  }
  return profile;
}

}  // namespace infill
