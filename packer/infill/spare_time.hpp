#pragma once

#include <array>
#include <optional>

#include "packer/policy.hpp"

namespace infill {

/// Works out how much delay a tenant with a target can take. From the tenant's arrivals, it follows
/// the queue that the tenant would have had alone (Lindley's recursion). The spare time is the
/// target less the p99 of that queue.
class SpareTime {
 public:
  explicit SpareTime(Micros target = {}) noexcept;

  /// Notes a request that takes `time` alone.
  void arrive(Micros time, Micros now) noexcept;
  void complete(Micros latency) noexcept;

  [[nodiscard]] Micros target() const noexcept { return target_; }

  /// Returns the spare time, which is 0 while nearly 1% of the requests miss the target.
  [[nodiscard]] Micros get() const noexcept;

  /// Returns when the queue would have been empty alone.
  [[nodiscard]] Micros alone_until() const noexcept { return alone_until_; }

  /// Returns whether so few requests have missed the target that one more may be risked.
  [[nodiscard]] bool can_risk_a_miss() const noexcept;

  /// Returns `Standing::headroom`.
  [[nodiscard]] double headroom() const noexcept;

  /// Returns when the next request will come at the earliest, if requests come at steady intervals.
  [[nodiscard]] std::optional<Micros> next_arrival() const noexcept;

 private:
  Micros target_;
  Micros spare_;
  Micros alone_until_{};
  // Counts the latencies alone, in equal parts of the target. The last bin takes all longer ones.
  std::array<float, 64> latencies_{};
  // All counts are halved from time to time, so that old traffic is forgotten.
  double arrivals_ = 0;
  double misses_ = 0;

  Micros last_arrival_{};
  // These are moving averages: of a request's time, of the gap between two arrivals, and of how
  // far a gap is from that average.
  Micros time_{};
  Micros gap_{};
  Micros jitter_{};
};

}  // namespace infill
