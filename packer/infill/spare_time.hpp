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

  /// Notes a request that takes `time` alone, and `round_trip` more to launch it and see its end.
  void arrive(Micros time, Micros round_trip, Micros now) noexcept {
    const Micros gap = now - std::exchange(last_arrival_, now);
    const double weight = std::max(1 / std::max(1.0, arrivals_), tuned::learning_rate);
    if (arrivals_ > 1) jitter_ += weight * (std::chrono::abs(gap - gap_) - jitter_);
    if (arrivals_ > 0) gap_ += weight * (gap - gap_);
    time_ += weight * (time - time_);
    ++arrivals_;

    alone_until_ = std::max(alone_until_, now) + time;
    const auto bins = static_cast<double>(latencies_.size() - 1);
    ++latencies_[static_cast<std::size_t>(
        std::min(bins, bins * (alone_until_ + round_trip - now) / target_))];
    std::size_t bin = latencies_.size();
    for (double above = 0; above <= arrivals_ / 100 && bin > 0;) above += latencies_[--bin];
    const double p99 = static_cast<double>(bin + 1) / bins;
    // The requests of one queue are not independent, so a queue as long as the p99 counts as one
    // sample.
    const double samples = arrivals_ * std::min(1.0, time_ / (p99 * target_));
    spare_ =
        target_ * std::max(tuned::least_spare, 1 - p99 - (p99 * tuned::doubt / std::sqrt(samples)));

    if (arrivals_ < tuned::remembered_requests) return;
    arrivals_ /= 2;
    misses_ /= 2;
    long_misses_ /= 2;
    for (double& count : latencies_) count /= 2;
  }

  /// Notes a request's end. `met_long_step` says that a step that is too long was in its way.
  void complete(Micros latency, bool met_long_step) noexcept {
    if (latency <= target_) return;
    ++misses_;
    long_misses_ += met_long_step ? 1 : 0;
  }

  [[nodiscard]] Micros target() const noexcept { return target_; }

  /// Returns the spare time. It shrinks as sharing uses up the misses that a p99 allows.
  [[nodiscard]] Micros get() const noexcept {
    const double used = part_used(misses_ - long_misses_ - latencies_.back());
    return spare_ * std::max(0.0, 1 - std::pow(used, tuned::miss_power));
  }

  /// Returns the delay that sharing may add to a queue. That rises slowly at first, since a burst
  /// that is far longer than any so far would inherit it.
  [[nodiscard]] Micros may_lose() const noexcept {
    return tuned::boldness *
           std::min(get(), target_ * (tuned::least_spare + (arrivals_ / tuned::slow_start)));
  }

  /// Returns whether long steps have used few of the allowed misses.
  [[nodiscard]] bool can_risk_long_steps() const noexcept {
    return used_by_long_steps() < tuned::long_misses;
  }

  /// Returns whether the tenant's requests have yet to begin, or have stopped. After few requests,
  /// the mean gap says little, so it waits longer.
  [[nodiscard]] bool is_dormant(Micros now) const noexcept {
    return arrivals_ == 0 ||
           now - last_arrival_ > (tuned::probation / arrivals_) + (tuned::dormant_gaps * gap_);
  }

  /// Returns the latency up to which other work may delay a request. The rest of the target is kept
  /// for the requests that may queue behind it.
  [[nodiscard]] Micros allowed() const noexcept {
    return std::min(tuned::aim * target_, target_ - (tuned::reserve * (target_ - get() - time_)));
  }

  /// Returns when the queue would have been empty alone.
  [[nodiscard]] Micros alone_until() const noexcept { return alone_until_; }

  /// Returns the factor s by which all requests could slow down before the p99 has used up the
  /// spare time. A queue's latencies then grow by about s (1 - load) / (1 - s load).
  [[nodiscard]] double headroom() const noexcept {
    const double growth =
        target_ /
        (target_ -
         (get() * std::max(0.0, 1 - std::pow(used_by_long_steps() / tuned::long_misses, 2))));
    return growth / (1 - load() + (growth * load()));
  }

  /// Returns the part of the time for which the tenant would be busy alone.
  [[nodiscard]] double load() const noexcept {
    return arrivals_ < 2 ? 0 : time_ / std::max(time_, gap_);
  }

  /// If requests come at steady intervals, returns the earliest time for the next one.
  [[nodiscard]] std::optional<Micros> next_arrival() const noexcept {
    // The condition is stricter while there are few gaps, which could be alike by chance.
    if (arrivals_ < 3 || jitter_ + (gap_ / (arrivals_ * arrivals_)) > tuned::steady_jitter * gap_)
      return std::nullopt;
    return last_arrival_ + gap_ - (2 * jitter_);
  }

 private:
  // Returns the part of the allowed misses that `count` of them are. The other misses leave fewer
  // to use, but never none, or a target that cannot be met would stop all other work.
  [[nodiscard]] double part_used(double count) const noexcept {
    const double allowed = tuned::most_misses * arrivals_;
    return std::max(0.0, count) / (tuned::free_misses + std::max(tuned::kept_misses * allowed,
                                                                 allowed - (misses_ - count)));
  }

  [[nodiscard]] double used_by_long_steps() const noexcept {
    return part_used(long_misses_ - latencies_.back());
  }

  Micros target_;
  Micros spare_;
  Micros alone_until_{};
  // Counts the latencies alone, in equal parts of the target. The last bin takes the misses.
  std::array<double, 64> latencies_{};
  double arrivals_ = 0;
  double misses_ = 0;
  double long_misses_ = 0;  // Those of the misses that met a long step.
  Micros last_arrival_{};
  Micros time_{};    // The moving average of a request's time alone.
  Micros gap_{};     // The moving average of the gap between two arrivals.
  Micros jitter_{};  // The moving average of a gap's distance from `gap_`.
};

}  // namespace infill
