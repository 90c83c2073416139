#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "packer/infill/constants.hpp"

namespace infill {

/// Works out how much delay a tenant with a target can take. From the tenant's arrivals, it follows
/// the queue that the tenant would have had alone (Lindley's recursion). The spare time is the
/// target less the p99 of that queue.
class SpareTime {
 public:
  explicit SpareTime(Micros target = {}) : target_(target), spare_(tuned::least_spare * target) {}

  /// Notes a request that takes `time` alone.
  void arrive(Micros time, Micros now) noexcept {
    const Micros gap = now - std::exchange(last_arrival_, now);
    const double weight = std::max(1 / std::max(1.0, arrivals_), tuned::learning_rate);
    if (arrivals_ > 1) jitter_ += weight * (std::chrono::abs(gap - gap_) - jitter_);
    if (arrivals_ > 0) gap_ += weight * (gap - gap_);
    time_ += weight * (time - time_);
    ++arrivals_;

    alone_until_ = std::max(alone_until_, now) + time;
    const auto bins = static_cast<double>(latencies_.size() - 1);
    ++latencies_[static_cast<std::size_t>(std::min(bins, bins * (alone_until_ - now) / target_))];
    std::size_t bin = latencies_.size();
    for (double above = 0; above <= arrivals_ / 100 && bin > 0;) above += latencies_[--bin];
    const double p99 = static_cast<double>(bin + 1) / bins;
    spare_ = target_ * std::max(tuned::least_spare, 1 - p99 - (p99 * tuned::doubt / std::sqrt(arrivals_)));

    if (arrivals_ < tuned::remembered_requests) return;
    arrivals_ /= 2;
    misses_ /= 2;
    for (double& count : latencies_) count /= 2;
  }

  void complete(Micros latency) noexcept { misses_ += latency > target_ ? 1 : 0; }

  [[nodiscard]] Micros target() const noexcept { return target_; }

  /// Returns the spare time. It shrinks as sharing uses up the misses that a p99 allows.
  [[nodiscard]] Micros get() const noexcept {
    const double used = misses_used(0);
    return spare_ * std::max(0.0, 1 - (used * used));
  }

  /// Returns whether one more miss would leave much of what a p99 allows.
  [[nodiscard]] bool can_risk_a_miss() const noexcept { return misses_used(1) < tuned::risked_misses; }

  /// Returns when the queue would have been empty alone.
  [[nodiscard]] Micros alone_until() const noexcept { return alone_until_; }

  /// Returns the factor s by which all requests could slow down before the p99 has used up the spare
  /// time. A queue's latencies then grow by about s (1 - load) / (1 - s load).
  [[nodiscard]] double headroom() const noexcept {
    const double growth = target_ / (target_ - get());
    const double load = gap_ > time_ ? time_ / gap_ : 1;
    return growth / (1 - load + (growth * load));
  }

  /// If requests come at steady intervals, returns the earliest time for the next one.
  [[nodiscard]] std::optional<Micros> next_arrival() const noexcept {
    // The condition is stricter while there are few gaps, which could be alike by chance.
    if (arrivals_ < 3 || jitter_ + (gap_ / (arrivals_ * arrivals_)) > tuned::steady_jitter * gap_) return std::nullopt;
    return last_arrival_ + gap_ - (2 * jitter_);
  }

 private:
  // Returns the part of the allowed misses that sharing has used, if it causes `more`. Those that the
  // tenant would have had alone leave fewer to use, but never stop all sharing by themselves.
  [[nodiscard]] double misses_used(double more) const noexcept {
    const double allowed = tuned::most_misses * arrivals_;
    const double alone = latencies_.back();
    return (std::max(0.0, misses_ - alone) + more) / (1 + std::max(allowed / 4, allowed - alone));
  }

  Micros target_;
  Micros spare_;
  Micros alone_until_{};
  // Counts the latencies alone, in equal parts of the target. The last bin takes the misses.
  std::array<double, 64> latencies_{};
  double arrivals_ = 0;
  double misses_ = 0;
  Micros last_arrival_{};
  Micros time_{};    // The moving average of a request's time alone.
  Micros gap_{};     // The moving average of the gap between two arrivals.
  Micros jitter_{};  // The moving average of a gap's distance from `gap_`.
};

}  // namespace infill
