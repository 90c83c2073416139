#include "bench/study/runner.hpp"

#include <algorithm>
#include <utility>

#include "bench/scenario/timeline.hpp"
#include "bench/study/chart_window.hpp"
#include "profiler/profile/profile_ops.hpp"

namespace infill {

ScenarioRunner::ScenarioRunner(const Scenario& scenario, const Platform& platform,
                               std::size_t seeds, std::function<void(double)> progress)
    : scenario_(scenario),
      platform_(platform),
      width_(platform.is_concurrent() ? core_count() : 1),
      cores_(static_cast<std::ptrdiff_t>(width_)),
      progress_(std::move(progress)) {
  std::vector<Micros> times;
  for (const TenantSpec& spec : scenario.tenants) {
    const std::vector<NeededTime> needs = needed_times(*spec.profile);
    AloneResults alone_results;
    for (std::size_t i = 0; i < needs.size(); ++i) {
      const Micros alone = platform.time_alone(alone_results_.size(), i);
      alone_results.time_alone.push_back(alone);
      // On a card the profile may be an estimate, so needed times are scaled to the measured time.
      const RequestProfile& request = spec.profile->requests[i];
      const double scale =
          alone / replay_time(request, spec.launch_mode(), scenario.calibration.conditions.costs);
      NeededTime& need = alone_results.needed_time.emplace_back();
      need.add(needs[i], scale);
      // Work whose kernels are unknown counts as wasting nothing.
      if (!spec.has_kernels()) need.by_resource.fill(alone);
      alone_results.needed_sm_time.push_back(
          spec.has_kernels() ? scale * needed_sm_time(*spec.profile, request) : alone);
    }
    if (spec.role == TenantSpec::Role::member)
      times.push_back(std::ranges::max(alone_results.time_alone));
    alone_results_.push_back(std::move(alone_results));
  }
  add_seeds(seeds);
  window_ = chart_window(scenario, participants(0), times);
}

void ScenarioRunner::add_seeds(std::size_t count) {
  const std::size_t tenants = alone_results_.size();
  const std::vector<Playback> playbacks =
      map(count, [&](std::size_t i) { return Playback{windows_of_run(scenario_, seeds_ + i)}; });
  std::vector<TenantRun> runs = map(count * tenants, [&](std::size_t i) {
    const Participant alone{.tenant = i % tenants, .playback = playbacks[i / tenants]};
    return std::move(
        run_trial({"streams", scenario_.seed + seeds_ + (i / tenants)}, {&alone, 1}, false)[0]);
  });
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::size_t tenant = i % tenants;
    const TenantSpec& spec = scenario_.tenants[tenant];
    std::optional<Duration> target = target_of(spec, {&runs[i], 1});
    // A target such as "2x" is unknown if the run alone gave no p99. The scenario's duration then
    // stands in, so that the tenant is still treated as a latency tenant.
    if (spec.has_target() && !target) target = scenario_.duration;
    if (tenant == 0) participants_.emplace_back();
    participants_.back().push_back({tenant, target, {}, playbacks[i / tenants]});
    alone_results_[tenant].runs.push_back(std::move(runs[i]));
  }
  seeds_ += count;
}

MixRun ScenarioRunner::run_trial(Trial trial, std::span<const Participant> participants,
                                 bool counts_as_progress, const Platform* elsewhere) {
  double reported = 0;
  const auto report_progress = [&](double part) {
    const std::scoped_lock lock(progress_mutex_);
    done_ += counts_as_progress ? part - std::exchange(reported, part) : 0;
    if (progress_) progress_(done_);
  };
  // On a card, reporting progress during a run would disturb it.
  if (platform_.is_concurrent()) trial.progress = report_progress;
  cores_.acquire();
  const std::unique_ptr<ScenarioRunner, void (*)(ScenarioRunner*)> core(
      this, [](ScenarioRunner* runner) { runner->cores_.release(); });
  MixRun run =
      run_load(scenario_, elsewhere != nullptr ? *elsewhere : platform_, trial, participants);
  report_progress(1);
  return run;
}

std::vector<MixRun> ScenarioRunner::run(const std::string& policy, const Platform& platform) {
  return map(seeds_, [&](std::size_t seed) {
    return run_trial({policy, scenario_.seed + seed}, participants(seed), true, &platform);
  });
}

MixRun ScenarioRunner::run(const std::string& policy, std::size_t seed,
                           std::span<const std::size_t> tenants) {
  std::vector<Participant> chosen;
  for (const std::size_t tenant : tenants) chosen.push_back(participants_[seed][tenant]);
  return run_trial({.policy = policy,
                    .seed = scenario_.seed + seed,
                    .window = seed == 0 ? window_ : Interval{},
                    .keeps_requests = scenario_.keeps_requests},
                   chosen, true);
}

bool ScenarioRunner::sustains(const std::string& policy, std::size_t seed, double load) {
  const MixRun runs =
      run_trial({policy, scenario_.seed + seed, load, true}, participants(seed), true);
  return std::ranges::all_of(participants(seed), [&](const Participant& participant) {
    const TenantRun& run = runs[participant.tenant];
    if (scenario_.tenants[participant.tenant].arrivals && is_overloaded(run)) return false;
    if (!participant.target || run.offered == 0) return true;
    const std::optional<Duration> p99 = latency_percentile({&run, 1}, 0.99);
    return p99 && *p99 <= *participant.target;
  });
}

std::optional<Duration> target_of(const TenantSpec& spec, std::span<const TenantRun> alone) {
  if (const auto* const time = std::get_if<Duration>(&spec.p99)) return *time;
  const auto* const times = std::get_if<TimesAlone>(&spec.p99);
  const std::optional<Duration> p99 = latency_percentile(alone, 0.99);
  if (times == nullptr || !p99) return std::nullopt;
  return std::chrono::round<Duration>(*p99 * times->multiple);
}

}  // namespace infill
