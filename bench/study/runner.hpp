#pragma once

#include <mutex>
#include <semaphore>

#include "base/parallel.hpp"
#include "bench/study/load.hpp"

namespace infill {

/// One run of all the tenants, in the scenario's order.
using MixRun = std::vector<TenantRun>;

/// What is known of a tenant before it meets the others.
struct Solo {
  std::vector<TenantRun> runs;  ///< For each seed.
  std::vector<Micros> alone;    ///< For each kind of request: A,
  std::vector<Micros> needed;   ///< and N.
};

/// Runs a scenario under any policy, seed and load, on as many cores as the platform can use.
/// Seeds count from 0, which is the scenario's own. Any thread may call it.
class ScenarioRunner {
 public:
  /// Runs each tenant alone. `progress` is told how many runs of the mix have been done.
  ScenarioRunner(const Scenario& scenario, const Platform& platform, std::size_t seeds,
                 std::function<void(double)> progress = {});

  [[nodiscard]] const Scenario& scenario() const noexcept { return scenario_; }
  [[nodiscard]] const Platform& platform() const noexcept { return platform_; }
  [[nodiscard]] std::size_t seeds() const noexcept { return seeds_; }
  [[nodiscard]] const Solo& solo(std::size_t tenant) const { return solos_[tenant]; }
  [[nodiscard]] const std::vector<Participant>& participants(std::size_t seed) const {
    return participants_[seed];
  }

  /// A stretch from the middle of a run, long enough to show how tenants take turns.
  [[nodiscard]] Interval window() const noexcept { return window_; }

  /// Runs each tenant alone with the next seeds. Nothing else may be under way.
  void add_seeds(std::size_t count);

  /// One for each seed.
  [[nodiscard]] std::vector<MixRun> run(const std::string& policy);

  /// Of these tenants only.
  [[nodiscard]] MixRun run(const std::string& policy, std::size_t seed,
                           std::span<const std::size_t> tenants);

  /// Whether, at this multiple of all rates, queues stay stable and every target is met.
  [[nodiscard]] bool sustains(const std::string& policy, std::size_t seed, double load);

  /// The results of `work(0)` to `work(count - 1)`. Calls may nest.
  template <class Work>
  auto map(std::size_t count, Work work) -> std::vector<decltype(work(0))> {
    return parallel_map(count, width_, work);
  }

 private:
  MixRun run_trial(Trial trial, std::span<const Participant> participants, bool counts);

  const Scenario& scenario_;
  const Platform& platform_;
  std::size_t seeds_ = 0;
  Interval window_{};
  std::size_t width_;
  std::counting_semaphore<> cores_;
  std::vector<Solo> solos_;
  std::vector<std::vector<Participant>> participants_;

  std::mutex progress_mutex_;
  std::function<void(double)> progress_;
  double done_ = 0;
};

/// The tenant's target, given its runs alone. None for batch work, and for a multiple of a p99 that
/// it never reached.
[[nodiscard]] std::optional<Duration> target_of(const TenantSpec& spec,
                                                std::span<const TenantRun> alone);

}  // namespace infill
