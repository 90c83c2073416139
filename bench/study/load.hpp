#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/platform/platform.hpp"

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
  std::vector<Request> completed;
  /// The arrival times of the requests that were refused or never finished.
  std::vector<Duration> lost;
  /// The number of completed and lost requests together.
  std::int64_t offered = 0;
  /// The number of offered requests that had not completed when arrivals stopped.
  std::int64_t backlog = 0;
  /// The total time for which the tenant had work waiting and nothing in flight.
  Duration held{};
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
  /// A callback that periodically receives the fraction of the run that has passed.
  std::function<void(double)> progress{};
};

/// Offers the participants' requests for the scenario's duration, and then allows at least as long
/// again for the queues to drain. Returns one `TenantRun` for each participant.
[[nodiscard]] std::vector<TenantRun> run_load(const Scenario& scenario, const Platform& platform,
                                              const Trial& trial,
                                              std::span<const Participant> participants);

/// Returns the latency within which the fraction `share` of the offered requests ended, or nullopt
/// if too few of them ended.
[[nodiscard]] std::optional<Duration> latency_percentile(std::span<const TenantRun> runs,
                                                         double share);

/// Returns whether a p99 of this many requests is so uncertain that it must be marked as rough.
[[nodiscard]] constexpr bool is_rough_p99(std::int64_t offered) noexcept { return offered < 1000; }

/// Returns whether the queue of a tenant that has a rate is unstable. A stable queue holds a few
/// requests at any moment, while an unstable one holds a fraction of all the requests.
[[nodiscard]] bool is_overloaded(const TenantRun& run) noexcept;

}  // namespace infill
