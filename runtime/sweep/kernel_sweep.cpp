#include "runtime/sweep/kernel_sweep.hpp"

#include "profiler/profile/profile_ops.hpp"
#include "profiler/scaling/search.hpp"
#include "runtime/sweep/lanes.hpp"
#include "runtime/sweep/turns.hpp"
#include "runtime/warm_up/recording.hpp"

namespace infill {
namespace {

using TimedLaunches = std::vector<std::pair<KernelKey, Duration>>;

// A `KernelRuns` times one kernel: all of a request's launches that share its name and footprint.
class KernelRuns {
 public:
  KernelRuns(SweepTurns& turns, const ResolvedRequest& request, const KernelKey& key)
      : turns_(turns) {
    for (const ResolvedKernel& kernel : *request) {
      if (kernel.key == key) launches_->push_back(kernel);
    }
  }

  [[nodiscard]] const ResolvedKernel& first() const { return launches_->front(); }

  // Returns the mean time of a launch at this size, on the whole device.
  [[nodiscard]] Micros time_at(const Footprint& size,
                               Duration batch = std::chrono::milliseconds(10)) const {
    const Micros all = turns_.run([launches = launches_, size, batch](Stream stream) {
      return time_less_gap(at(*launches, size), stream, batch);
    });
    return all / static_cast<double>(launches_->size());
  }

  // Returns the mean time of a natural launch on about `sms` SMs, or nullopt if it could hang
  // there.
  [[nodiscard]] std::optional<ScalingPoint> time_on(CUdevice device, int sms,
                                                    const GpuSpec& gpu) const {
    const Footprint& natural = first().key.footprint;
    // A kernel whose blocks are all resident at once on the whole device may rely on that.
    const int least = first().elastic ? 1 : kernel_demand(natural, {}, gpu).min_sms;
    return turns_.run([=, launches = launches_](Stream whole) -> std::optional<ScalingPoint> {
      const SpareLane lane(device, sms);
      const KernelLaunch& launch = launches->front().launch;
      if (lane.green->sms() < least ||
          !clusters_fit_lane(launch.function(), launch.geometry(), natural.cluster.count(), whole,
                             lane.stream.get()))
        return std::nullopt;
      const Micros all = time_less_gap(at(*launches, natural), lane.stream.get());
      return ScalingPoint{lane.green->sms(), all / static_cast<double>(launches->size())};
    });
  }

  [[nodiscard]] bool is_cooperative() const {
    return std::ranges::any_of(*launches_,
                               [](auto& kernel) { return kernel.launch.geometry().cooperative; });
  }
  [[nodiscard]] bool is_elastic() const {
    return std::ranges::all_of(*launches_, [](auto& kernel) { return kernel.elastic.has_value(); });
  }

 private:
  // The function that this returns refers to both arguments.
  static Enqueue at(const std::vector<ResolvedKernel>& launches, const Footprint& size) {
    return [&launches, &size](Stream stream) {
      for (const ResolvedKernel& kernel : launches) kernel.enqueue(size, stream);
    };
  }

  SweepTurns& turns_;
  std::shared_ptr<std::vector<ResolvedKernel>> launches_ =
      std::make_shared<std::vector<ResolvedKernel>>();
};

// Gives each launch the mean time of its kernel, by the host's clock.
Profile time_on_host(SweepTurns& turns, const ResolvedRequest& request, const GpuSpec& gpu) {
  std::map<KernelKey, Duration> times;
  TimedLaunches launches;
  for (const ResolvedKernel& kernel : *request) {
    const auto [time, is_new] = times.try_emplace(kernel.key);
    if (is_new)
      time->second = std::chrono::ceil<Duration>(
          KernelRuns(turns, request, kernel.key).time_at(kernel.key.footprint));
    launches.emplace_back(*time);
  }
  return profile_of_request(launches, gpu);
}

// The curves are timed by the host's clock, and then scaled to end at the kernel's mean time.
void sweep_kernel(const SchedulerCore& core, const KernelRuns& runs, const SweepOptions& options,
                  KernelProfile& kernel, std::vector<std::string>& warnings) {
  const Footprint& natural = runs.first().key.footprint;
  const GpuSpec& gpu = core.gpu();
  const auto scaled = [&](auto points) {
    const double factor = kernel.mean() / points.back().duration;
    for (auto& point : points) point.duration *= factor;
    return points;
  };
  kernel.takes_item_range = runs.first().takes_item_range;
  if (options.geometries && runs.is_elastic()) {
    const auto time = [&](const Footprint& size) { return runs.time_at(size); };
    const auto brief_time = [&](const Footprint& size) {
      return runs.time_at(size, std::chrono::milliseconds(1));
    };
    GeometryCurve& curve =
        kernel.elastic.emplace(Source::measured, scaled(sweep_geometry(natural, gpu, time).points));
    if (options.exhaustive)
      curve.exhaustive = scaled(sweep_every_geometry(natural, gpu, brief_time));
  }
  if (!options.sms || runs.is_cooperative()) return;
  CUdevice device = core.context().device();
  sweep_if_allowed(device, core.options().green_lanes, false, warnings, [&] {
    const ScalingCurve curve = sweep_sms({gpu.sms, runs.time_at(natural)}, lane_step(device),
                                         [&](int sms) { return runs.time_on(device, sms, gpu); });
    kernel.scaling = {Source::measured, scaled(curve.points)};
  });
}

}  // namespace

std::optional<Profile> record_kernels(SchedulerCore& core, TenantRecord& tenant,
                                      const ResolvedRequest& request, int runs,
                                      std::string& cause) {
  WarmUpRecording recording(core, tenant);
  run_in_turn(core, tenant, Place::whole_device,
              [request, runs, trace = recording.trace()](Stream stream) {
                const auto run = [&] {
                  for (const ResolvedKernel& kernel : *request)
                    kernel.enqueue(kernel.key.footprint, stream);
                  INFILL_CU(cuStreamSynchronize, stream);
                };
                INFILL_CU(cuStreamSynchronize, stream);
                if (!trace) return run();
                for (int i = 0; i < runs; ++i) trace->record(stream, run);
              });
  const std::optional<WarmUpRecording::Result> recorded = recording.finish();
  const auto is_whole = [&](const TracedRun& run) { return run.size() == request->size(); };
  if (!recorded || !std::ranges::all_of(recorded->runs, is_whole)) {
    if (recording.cause().empty())
      recording.warn("CUPTI's records did not match the request's kernels");
    cause = recording.cause();
    return std::nullopt;
  }
  TimedLaunches launches;
  for (std::size_t i = 0; const ResolvedKernel& kernel : *request) {
    std::vector<Duration> times;
    for (const TracedRun& run : recorded->runs)
      times.push_back(run[i].time.end - run[i].time.start);
    std::ranges::sort(times);
    const Footprint seen = recorded->runs[0][i++].footprint.value_or(kernel.key.footprint);
    launches.emplace_back(KernelKey{kernel.key.name, seen},
                          std::max(times[times.size() / 2], Duration(1)));
  }
  return profile_of_request(launches, core.gpu());
}

Profile sweep_kernels(SchedulerCore& core, TenantRecord& tenant, const ResolvedRequest& request,
                      const SweepOptions& options) {
  constexpr int recorded_runs = 9;
  SweepTurns turns(core, tenant);
  std::string cause;
  std::optional<Profile> recorded = record_kernels(core, tenant, request, recorded_runs, cause);
  Profile profile = recorded ? std::move(*recorded) : time_on_host(turns, request, core.gpu());
  if (!cause.empty())
    profile.warnings.push_back("it was timed by the host's clock, without CUPTI: " + cause);

  // A profile lists its kernels in the order of their first launches.
  std::uint32_t next = 0;
  for (std::size_t i = 0; i < request->size(); ++i) {
    if (profile.requests[0].steps[i].kernel != next) continue;
    sweep_kernel(core, KernelRuns(turns, request, (*request)[i].key), options,
                 profile.kernels[next++], profile.warnings);
  }
  turns.judge(profile);
  finish_swept(profile);
  return profile;
}

}  // namespace infill
