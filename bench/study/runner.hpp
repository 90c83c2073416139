#pragma once

#include <mutex>
#include <semaphore>

#include "base/parallel.hpp"
#include "bench/study/load.hpp"
#include "profiler/profile/needs.hpp"

namespace infill {

/// A `MixRun` is one run of several tenants together, in the scenario's order.
using MixRun = std::vector<TenantRun>;

/// `AloneResults` holds what is known of a tenant that has the card to itself.
struct AloneResults {
  std::vector<TenantRun> runs;  ///< The tenant's run alone for each seed.
  // These three have an entry for each request in the profile.
  std::vector<Micros> time_alone;
  std::vector<NeededTime> needed_time;
  std::vector<Micros> needed_sm_time;
};

/// A `ScenarioRunner` runs a scenario under any policy, seed and load, on as many cores as the
/// platform can use. A `seed` argument is an offset from the scenario's own seed. Any thread may
/// call its members.
class ScenarioRunner {
 public:
  /// Runs each tenant alone with each seed. `progress` receives the number of runs of the mix that
  /// are done.
  ScenarioRunner(const Scenario& scenario, const Platform& platform, std::size_t seeds,
                 std::function<void(double)> progress = {});

  [[nodiscard]] const Scenario& scenario() const noexcept { return scenario_; }
  [[nodiscard]] const Platform& platform() const noexcept { return platform_; }
  [[nodiscard]] std::size_t seeds() const noexcept { return seeds_; }
  [[nodiscard]] const AloneResults& alone_results(std::size_t tenant) const {
    return alone_results_[tenant];
  }
  /// Returns the tenants that run all at once.
  [[nodiscard]] std::span<const Participant> participants(std::size_t seed) const {
    return std::span(participants_[seed]).first(scenario_.members());
  }

  /// Returns an interval of the first run, which shows how all the tenants take turns.
  [[nodiscard]] Interval window() const noexcept { return window_; }

  /// Adds `count` more seeds, and runs each tenant alone with them. No other call may be under way.
  void add_seeds(std::size_t count);

  /// Runs all the tenants under `policy`, once for each seed. `platform` is the runner's own, or
  /// one on which tenants take the same time alone.
  [[nodiscard]] std::vector<MixRun> run(const std::string& policy, const Platform& platform);

  /// Runs only `tenants` under `policy`, with one seed.
  [[nodiscard]] MixRun run(const std::string& policy, std::size_t seed,
                           std::span<const std::size_t> tenants);

  /// Returns whether queues stay stable and every target is met when all rates are multiplied by
  /// `load`.
  [[nodiscard]] bool sustains(const std::string& policy, std::size_t seed, double load);

  /// Returns the results of `work(0)` to `work(count - 1)`, computed in parallel if the platform
  /// allows. Calls may nest.
  template <class Work>
  auto map(std::size_t count, Work work) -> std::vector<decltype(work(0))> {
    return parallel_map(count, width_, work);
  }

 private:
  MixRun run_trial(Trial trial, std::span<const Participant> participants, bool counts_as_progress,
                   const Platform* elsewhere = nullptr);

  const Scenario& scenario_;
  const Platform& platform_;
  std::size_t seeds_ = 0;
  Interval window_{};
  std::size_t width_;
  std::counting_semaphore<> cores_;
  std::vector<AloneResults> alone_results_;
  std::vector<std::vector<Participant>> participants_;

  std::mutex progress_mutex_;
  std::function<void(double)> progress_;
  double done_ = 0;
};

/// Returns the tenant's target, given its runs alone. Returns nullopt for batch work, and for a
/// target that is a multiple of the p99 alone when too few requests finished to give that p99.
[[nodiscard]] std::optional<Duration> target_of(const TenantSpec& spec,
                                                std::span<const TenantRun> alone);

}  // namespace infill
