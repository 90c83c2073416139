#include "packer/infill/tolerance.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace infill {
namespace {

constexpr double least_pressure = 0.02;
constexpr double most_pressure = 0.7;
constexpr double least_spare = 0.055;  // The part of any target that it spends.
// Sharing may make this fraction of the requests miss, out of the 1% that a p99 allows.
constexpr double allowed_misses = 0.004;
constexpr double heavy_debt = 10;

}  // namespace

void Tolerance::arrive(Duration now, Micros time, Micros backlog) noexcept {
  const Micros gap = now - std::exchange(last_arrival_, now);
  if (arrivals_ > 0) {
    const double weight = 1 / std::min(arrivals_, 16.0);
    if (arrivals_ > 1) jitter_ += weight * (std::chrono::abs(gap - gap_) - jitter_);
    gap_ += weight * (gap - gap_);
  }
  has_steered_ &= backlog_ > gap;
  backlog_ = std::max(Micros{}, backlog_ - gap) + time;
  would_miss_ = (would_miss_ && backlog > time) || backlog_ > aim * target_;
  longest_backlog_ = std::max(backlog_, longest_backlog_ * (1 - 2e-4));
  if (arrivals_++ == 0) long_backlog_ = backlog_;

  const bool is_long = backlog_ >= long_backlog_;
  long_backlog_ *= is_long ? 1.018 : 0.998;
  // The requests of one burst all inherit the same delay, so they count once.
  if (is_long && !std::exchange(has_steered_, true)) steer(backlog - backlog_);
}

void Tolerance::steer(Micros inherited) noexcept {
  const double excess = std::min(3.0, std::max(inherited / spare(), debt_ / heavy_debt));
  const double gain = std::max(0.01, 1 / (20 + steps_++));
  pressure_ = std::clamp(pressure_ * std::exp(gain * (1 - excess)), least_pressure, most_pressure);
}

void Tolerance::complete(Duration latency) noexcept {
  const bool is_our_miss = latency > target_ && !would_miss_;
  debt_ = std::clamp(debt_ + (is_our_miss ? 1 : 0) - allowed_misses, 0.0, 3 * heavy_debt);
  if (is_our_miss) pressure_ = std::max(least_pressure, 0.97 * pressure_);
}

std::optional<Duration> Tolerance::clear_by() const noexcept {
  if (arrivals_ < 8 || jitter_ > gap_ / 20) return std::nullopt;
  const Micros slack = std::clamp((aim * target_) - longest_backlog_, Micros{}, gap_);
  return last_arrival_ + std::chrono::round<Duration>(gap_ - (2 * jitter_) + (slack / 2));
}

// A small part of the target, or most of what the queue alone leaves of it. The fewer the requests
// so far and the more their waits vary, the less the longest says of the next.
Micros Tolerance::spare() const noexcept {
  const Micros unseen =
      ((2000 * (longest_backlog_ - long_backlog_)) + (100 * longest_backlog_)) / arrivals_;
  const Micros unused = (0.8 * target_) - longest_backlog_ - unseen;
  return std::max(least_spare * target_, unused) * std::exp(-debt_ / heavy_debt);
}

}  // namespace infill
