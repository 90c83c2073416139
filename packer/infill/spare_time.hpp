#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "packer/infill/constants.hpp"

namespace infill {

/// `Margins` say how much a tenant with a target can give to other work.
struct Margins {
  /// The spare time: the target, less the p99 that the tenant would have had alone. It shrinks to 0
  /// as sharing uses up the misses that a p99 allows.
  Micros spare{};
  Micros delay{};       ///< The time that sharing may add to the tenant's queue.
  Micros latency{};     ///< The latency up to which sharing may delay one request.
  double headroom = 1;  ///< See `Standing`, for this and the next member.
  double load = 0;
  bool admits_long_steps = true;  ///< Whether steps that are too long have caused few misses.
};

/// Works out a tenant's `Margins`. From the tenant's arrivals, it follows the queue that the tenant
/// would have had alone (Lindley's recursion), and counts the latencies of that queue.
class SpareTime {
 public:
  explicit SpareTime(Micros target = {}) : target_(target) {
    if (target > Micros{}) revise();
  }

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
    // The requests of one queue are not independent, so a queue as long as the p99 is one sample.
    const double samples = arrivals_ * std::min(1.0, time_ / (p99 * target_));
    unused_ = std::max(tuned::least_spare, 1 - p99 - (p99 * tuned::doubt / std::sqrt(samples)));

    if (arrivals_ >= tuned::remembered_requests) {
      for (double* const count : {&arrivals_, &misses_, &long_misses_}) *count /= 2;
      for (double& count : latencies_) count /= 2;
    }
    revise();
  }

  /// Notes a request's end. `met_long_step` says that a step that is too long was in its way.
  void complete(Micros latency, bool met_long_step) noexcept {
    if (latency <= target_ || target_ == Micros{}) return;
    ++misses_;
    long_misses_ += met_long_step ? 1 : 0;
    revise();
  }

  [[nodiscard]] Micros target() const noexcept { return target_; }
  [[nodiscard]] const Margins& margins() const noexcept { return margins_; }

  /// Returns whether the tenant's queue would be shorter than its target now, had it been alone.
  [[nodiscard]] bool would_keep_up(Micros now) const noexcept {
    return alone_until_ < now + target_;
  }

  /// Returns whether the tenant's requests have yet to begin, or have stopped. After few requests,
  /// the mean gap says little, so it waits longer.
  [[nodiscard]] bool is_dormant(Micros now) const noexcept {
    return arrivals_ == 0 ||
           now - last_arrival_ > (tuned::probation / arrivals_) + (tuned::dormant_gaps * gap_);
  }

  /// If requests come at steady intervals, returns the earliest time for the next one.
  [[nodiscard]] std::optional<Micros> next_arrival() const noexcept {
    // The condition is stricter while there are few gaps, which could be alike by chance.
    if (arrivals_ < 3 || jitter_ + (gap_ / (arrivals_ * arrivals_)) > tuned::steady_jitter * gap_)
      return std::nullopt;
    return last_arrival_ + gap_ - (2 * jitter_);
  }

 private:
  // Returns how much of its allowance a cause has used, if `count` of the misses are due to it. The
  // allowance is what a p99 permits, less the other misses. It has a floor, or a target that cannot
  // be met would stop all other work.
  [[nodiscard]] double part_used(double count) const noexcept {
    const double allowed = tuned::most_misses * arrivals_;
    return std::max(0.0, count) / (tuned::free_misses + std::max(tuned::kept_misses * allowed,
                                                                 allowed - (misses_ - count)));
  }

  void revise() noexcept {
    auto& [spare, delay, latency, headroom, load, admits_long_steps] = margins_;
    // Misses that it would have had alone are no one's fault. It is not known which they were, so
    // they are taken off both counts.
    const double misses_alone = latencies_.back();
    const double by_sharing = part_used(misses_ - long_misses_ - misses_alone);
    const double by_long_steps = part_used(long_misses_ - misses_alone) / tuned::long_misses;
    spare = target_ * unused_ * std::max(0.0, 1 - std::pow(by_sharing, tuned::miss_power));
    // The delay rises slowly at first, since a burst that is far longer than any so far would
    // inherit it.
    delay = tuned::boldness *
            std::min(spare, target_ * (tuned::least_spare + (arrivals_ / tuned::slow_start)));
    // Part of the target is kept for the requests that may queue behind this one.
    latency =
        std::min(tuned::aim * target_, target_ - (tuned::reserve * (target_ - spare - time_)));
    load = arrivals_ < 2 ? 0 : time_ / std::max(time_, gap_);
    // If requests take s times as long, a queue's latencies grow by about s (1 - load) / (1 - s
    // load). The headroom is the s at which they have grown by the spare time.
    const double growth =
        target_ / (target_ - (spare * std::max(0.0, 1 - (by_long_steps * by_long_steps))));
    headroom = growth / (1 - load + (growth * load));
    admits_long_steps = by_long_steps < 1;
  }

  Micros target_;
  Margins margins_;
  double unused_ = tuned::least_spare;  // The part of the target that the p99 alone leaves.
  Micros alone_until_{};                // When the queue would have been empty alone.
  // Counts the latencies alone, in equal parts of the target. The last bin takes the misses.
  std::array<double, 64> latencies_{};
  double arrivals_ = 0;  // This and the other counts are halved from time to time.
  double misses_ = 0;
  double long_misses_ = 0;  // Those of the misses that met a long step.
  Micros last_arrival_{};
  Micros time_{};    // The moving average of a request's time alone.
  Micros gap_{};     // The moving average of the gap between two arrivals.
  Micros jitter_{};  // The moving average of a gap's distance from `gap_`.
};

}  // namespace infill
