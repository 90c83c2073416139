#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/platform/platform.hpp"

namespace infill {

/// What became of one tenant's requests in one run.
struct TenantRun {
  struct Request {
    std::size_t index = 0;  ///< In the tenant's profile.
    /// As scheduled. For a tenant that always has work, when the one before it ended.
    Duration arrival{};
    Duration started{};
    Duration finished{};
  };

  std::size_t tenant = 0;  ///< In the scenario.
  std::vector<Request> completed;
  std::vector<Duration> lost;  ///< The arrivals of those that were refused or never finished.
  std::int64_t offered = 0;    ///< Both together.
  std::int64_t backlog = 0;    ///< Of the offered, those not completed when the arrivals stopped.
  Duration held{};             ///< For how long it had work waiting, and none in flight.
  std::vector<SmUse> watched;  ///< Its kernels in the trial's window, where they can be seen.
};

/// What differs between runs of one scenario.
struct Trial {
  std::string policy;
  std::uint64_t seed = 1;
  double load = 1;             ///< Every rate is multiplied by it.
  bool stops_at_miss = false;  ///< As soon as a p99 can no longer meet its target.
  Interval window{};
  std::function<void(double)> progress{};  ///< Told now and then what part of the run has passed.
};

/// Offers the participants' requests for the scenario's duration, and then lets the queues drain
/// for as long again.
[[nodiscard]] std::vector<TenantRun> run_load(const Scenario& scenario, const Platform& platform,
                                              const Trial& trial,
                                              std::span<const Participant> participants);

/// The latency within which `share` of the offered requests ended; none if fewer ended at all.
[[nodiscard]] std::optional<Duration> latency_percentile(std::span<const TenantRun> runs,
                                                         double share);

/// Whether a p99 of this many requests is too uncertain to go unmarked.
[[nodiscard]] constexpr bool is_rough_p99(std::int64_t offered) noexcept { return offered < 1000; }

/// Of a tenant with a rate. A stable queue holds a few requests at any moment, and an unstable one
/// a part of them all.
[[nodiscard]] bool is_overloaded(const TenantRun& run) noexcept;

}  // namespace infill
