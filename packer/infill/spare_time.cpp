#include "packer/infill/spare_time.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "packer/infill/constants.hpp"

namespace infill {

SpareTime::SpareTime(Micros target) noexcept
    : target_(target), spare_(tuned::least_spare * target) {}

void SpareTime::arrive(Micros time, Micros now) noexcept {
  const Micros gap = now - std::exchange(last_arrival_, now);
  if (arrivals_ > 0) {
    const double weight = std::max(1 / arrivals_, tuned::memory);
    if (arrivals_ > 1) jitter_ += weight * (std::chrono::abs(gap - gap_) - jitter_);
    gap_ += weight * (gap - gap_);
  }
  time_ += std::max(1 / ++arrivals_, tuned::memory) * (time - time_);

  alone_until_ = std::max(alone_until_, now) + time;
  const auto bins = static_cast<double>(latencies_.size());
  ++latencies_[static_cast<std::size_t>(std::min(bins - 1, bins * (alone_until_ - now) / target_))];
  std::size_t bin = latencies_.size() - 1;
  for (double above = latencies_[bin]; above <= arrivals_ / 100 && bin > 0;)
    above += latencies_[--bin];
  // The fewer the requests so far, the likelier it is that a longer queue is still to come.
  const double p99 =
      static_cast<double>(bin + 1) / bins * (1 + (tuned::doubt / std::sqrt(arrivals_)));
  spare_ = std::max(tuned::least_spare, 1 - p99) * target_;

  if (arrivals_ < tuned::remembered_requests) return;
  arrivals_ /= 2;
  misses_ /= 2;
  for (float& count : latencies_) count /= 2;
}

void SpareTime::complete(Micros latency) noexcept { misses_ += latency > target_ ? 1 : 0; }

Micros SpareTime::get() const noexcept {
  return misses_ > tuned::miss_limit * arrivals_ ? Micros{} : spare_;
}

bool SpareTime::can_risk_a_miss() const noexcept {
  return misses_ + 1 < tuned::gamble_limit * arrivals_;
}

// If requests take s times as long, a queue's latencies grow by about s (1 - load) / (1 - s load).
// This solves for the s at which the p99 has used up the spare time.
double SpareTime::headroom() const noexcept {
  const double growth = target_ / (target_ - get());
  const double load = gap_ > time_ ? time_ / gap_ : 1;
  return growth / (1 - load + (growth * load));
}

std::optional<Micros> SpareTime::next_arrival() const noexcept {
  constexpr double enough = 8;  // Fewer gaps could be alike by chance.
  if (arrivals_ < enough || jitter_ > tuned::regular_jitter * gap_) return std::nullopt;
  return last_arrival_ + gap_ - (2 * jitter_);
}

}  // namespace infill
