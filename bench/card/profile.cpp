#include "bench/card/profile.hpp"

#include "base/text.hpp"
#include "bench/card/recording.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/scaling/search.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/sweep/lanes.hpp"

namespace infill {
namespace {

// CUPTI's records have no counters, so a kernel keeps the expected ones, scaled to its true time.
// It keeps its expected sweep too, unless it has been swept.
void keep_expected(KernelProfile& kernel, const KernelProfile& expected) {
  const double factor = kernel.mean() / expected.mean();
  for (const auto counter : {&Counters::dram, &Counters::sm}) {
    if (const std::optional<double> use = expected.counters.*counter)
      kernel.counters.*counter = std::min(1.0, *use / factor);
  }
  if (!kernel.elastic && expected.elastic && expected.footprint.grid == kernel.footprint.grid &&
      expected.footprint.block == kernel.footprint.block) {
    KernelProfile scaled = expected;
    scale_curves(scaled, factor);
    kernel.elastic = scaled.elastic;
  }
}

// Profiles a request of kernels through the call that users have.
Profile time_kernels(const kernels::Workload& workload, const TenantSpec& tenant, int ordinal,
                     const Scenario& scenario) {
  Scheduler scheduler({.gpu = ordinal, .policy = "streams", .green_lanes = scenario.lanes});
  const Profile& expected = *tenant.profile;
  Profile profile =
      scheduler.add_tenant({.name = printable(tenant.name, 60)})
          .sweep(workload.kernels(),
                 {.geometries = scenario.sweep || !tenant.has_kernels(),
                  .sms = scenario.sweep,
                  .exhaustive = scenario.sweep && tenant.role != TenantSpec::Role::other_size});
  const std::vector<Step>& steps = profile.requests[0].steps;
  if (!tenant.has_kernels() || expected.requests[0].steps.size() != steps.size()) return profile;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    KernelProfile& kernel = profile.kernels[steps[i].kernel];
    keep_expected(kernel, expected.kernels[expected.requests[0].steps[i].kernel]);
    if (!workload.kernels()[i].extent()) kernel.elastic.reset();
    // The counters change a predicted curve, and the part of a kernel's time that is DRAM's.
    const ScalingCurve swept = kernel.scaling;
    predict_scaling(kernel, profile.gpu);
    if (swept.source != Source::predicted) kernel.scaling = swept;
  }
  return profile;
}

// Multiplies all the profile's times by `factor`.
void scale_times(Profile& profile, double factor) {
  const auto scale = [&](Duration& time) {
    time = std::max(Duration(1), std::chrono::round<Duration>(time * factor));
  };
  scale(profile.busy);
  scale(profile.span);
  for (Step& step : profile.requests[0].steps) scale(step.duration);
  for (KernelProfile& kernel : profile.kernels) {
    const KernelProfile expected = kernel;
    scale(kernel.total);
    keep_expected(kernel, expected);
    kernel.scaling = {};
  }
}

// Profiles a request that calls a library. The host's clock cannot time its launches apart. And a
// library may choose other kernels on a narrow lane, so each kernel gets the whole request's curve.
Profile time_library(const kernels::Workload& workload, Profile profile, int ordinal,
                     const Scenario& scenario) {
  const OwnedStream stream = make_stream();
  const auto time_whole = [&] {
    return time_less_gap([&](Stream on) { workload.launch(on); }, stream.get());
  };
  try {
    profile = record_warm_up(workload, profile.gpu);
    profile.warnings.clear();
  } catch (const CudaError&) {
    throw;
  } catch (const Error& error) {
    Micros expected{};
    for (const Step& step : profile.requests[0].steps) expected += step.duration;
    scale_times(profile, time_whole() / expected);
    profile.warnings = {
        std::string("it was timed by the host's clock, without CUPTI: ") + error.what(),
        "a request was timed whole, and its kernels' parts of it are estimated"};
  }
  profile.source = Source::measured;
  CUdevice device = cuda_device(ordinal);
  sweep_if_allowed(
      device, scenario.sweep ? scenario.lanes : GreenLanes::off, true, profile.warnings, [&] {
        const Micros whole = time_whole();
        const ScalingCurve curve =
            sweep_sms({profile.gpu.sms, whole}, lane_step(device), [&](int sms) {
              const SpareLane lane(device, sms);
              return ScalingPoint{
                  lane.green->sms(),
                  time_less_gap([&](Stream on) { workload.enqueue(on); }, lane.stream.get())};
            });
        for (KernelProfile& kernel : profile.kernels) {
          kernel.scaling = curve;
          scale_curves(kernel, kernel.mean() / whole);
        }
      });
  finish_swept(profile);
  return profile;
}

}  // namespace

Profile time_on_card(const kernels::Workload& workload, const TenantSpec& tenant, int ordinal,
                     const Scenario& scenario) {
  return workload.kernels().empty() ? time_library(workload, *tenant.profile, ordinal, scenario)
                                    : time_kernels(workload, tenant, ordinal, scenario);
}

}  // namespace infill
