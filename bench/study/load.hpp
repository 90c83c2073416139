#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/platform/platform.hpp"
#include "bench/study/latency_counts.hpp"

namespace infill {

/// A `TenantRun` records what happened to one tenant's requests in one run.
struct TenantRun {
  struct Request {
    std::size_t index = 0;  ///< The request's index in the tenant's profile.
    /// The scheduled arrival. For a tenant that always has work, this is the end of the previous
    /// request.
    Duration arrival{};
    Duration started{};
    Duration finished{};
  };

  std::size_t tenant = 0;  ///< The tenant's index in the scenario.
  std::int64_t offered = 0;
  std::int64_t completed = 0;
  /// The number of completed requests of each kind, by the index in the tenant's profile.
  std::vector<std::int64_t> completed_by_index;
  std::int64_t late = 0;  ///< The number of completed requests that missed the target.
  LatencyCounts latencies;
  Duration last_end{};
  /// The time during which one of the tenant's own requests had arrived and not finished.
  Duration own_busy{};
  /// The time during which a request of any tenant in the run was under way.
  Duration mix_busy{};
  /// The number of offered requests that had not completed when arrivals stopped.
  std::int64_t backlog = 0;
  /// The total time for which the tenant had work waiting and nothing in flight.
  Duration held{};
  int lane_sms = 0;  ///< The SMs of the tenant's narrow lane at the end of the run.
  /// The part of its running time that the tenant spent off a lane that it should keep to.
  std::optional<double> off_lane_share;
  /// The completed requests that overlap the trial's window, or all if the trial keeps them.
  std::vector<Request> requests;
  /// The arrivals of the requests that were refused or never finished, if the trial keeps them.
  std::vector<Duration> lost;
  /// The tenant's kernels that ran in the trial's window. Only the model reports them.
  std::vector<SmUse> watched;
};

/// A `Trial` holds the settings that differ between runs of one scenario.
struct Trial {
  std::string policy;
  std::uint64_t seed = 1;
  /// The factor by which every tenant's rate is multiplied.
  double load = 1;
  /// Whether the run stops as soon as some tenant's p99 is sure to miss its target.
  bool stops_at_miss = false;
  /// The interval in which kernels are recorded for `TenantRun::watched`.
  Interval window{};
  /// Whether every request is kept. If not, the run's memory does not grow with its duration.
  bool keeps_requests = false;
  /// A callback that periodically receives the fraction of the run that has passed.
  std::function<void(double)> progress{};
  /// How long requests are offered, if that is not the scenario's duration.
  std::optional<Duration> duration{};
};

/// Offers the participants' requests for the trial's duration, and then allows at least as long
/// again for the queues to drain. Returns one `TenantRun` for each participant.
[[nodiscard]] std::vector<TenantRun> run_load(const Scenario& scenario, const Platform& platform,
                                              const Trial& trial,
                                              std::span<const Participant> participants);

/// Returns the latency within which the fraction `share` of the offered requests ended, or nullopt
/// if too few of them ended.
[[nodiscard]] std::optional<Duration> latency_percentile(std::span<const TenantRun> runs,
                                                         double share);

/// A target is untested, and never met, with fewer requests than this.
inline constexpr std::int64_t least_for_a_test = 100;

/// Returns how many of the `offered` requests may miss a latency that is still their p99.
[[nodiscard]] constexpr std::int64_t misses_allowed(std::int64_t offered) noexcept {
  return offered / 100;
}

/// Returns whether a p99 of this many requests is so uncertain that it must be marked as rough.
[[nodiscard]] constexpr bool is_rough_p99(std::int64_t offered) noexcept { return offered < 1000; }

/// Returns whether the queue of a tenant that has a rate is unstable. A stable queue holds a few
/// requests at any moment, while an unstable one holds a fraction of all the requests.
[[nodiscard]] bool is_overloaded(const TenantRun& run) noexcept;

}  // namespace infill
