#include "runtime/dispatch/time_alone.hpp"

#include <algorithm>

namespace infill {

TimeAlone TimeAlone::from_profile(Duration time, std::shared_ptr<const ProfileTrust> trust) {
  TimeAlone alone;
  alone.basis_ = Basis::profile;
  alone.time_ = time;
  alone.trust_ = std::move(trust);
  return alone;
}

TimeAlone TimeAlone::from_warm_up(Duration time) {
  TimeAlone alone;
  alone.basis_ = Basis::warm_up;
  alone.time_ = time;
  return alone;
}

TimeAlone TimeAlone::at_least(Duration time) {
  TimeAlone alone;
  alone.basis_ = Basis::lower_bound;
  alone.time_ = time;
  return alone;
}

std::optional<Duration> TimeAlone::get() const noexcept {
  const bool holds = basis_ == Basis::profile ? trust_->is_evidence() : basis_ != Basis::none;
  return holds ? std::optional(time_) : std::nullopt;
}

void TimeAlone::observe(Duration time, bool direct) noexcept {
  // One short run proves little. If the host notices the end of a run late, it takes the next one
  // to have started late, and so to be short.
  constexpr int runs_to_disprove = 4;
  // The first runs are often slow, so the fastest of this many counts.
  constexpr int cold_runs = 4;
  faster_runs_ = is_clearly_faster(time, time_) ? faster_runs_ + 1 : 0;
  if (faster_runs_ >= runs_to_disprove || !get()) {
    basis_ = Basis::none;
    direct_runs_ = faster_runs_ = 0;
  }
  if (!direct || basis_ == Basis::warm_up) return;

  if (direct_runs_ < cold_runs) {
    ++direct_runs_;
    time_ = basis_ == Basis::none || basis_ == Basis::lower_bound ? time : std::min(time, time_);
  } else {
    // Keep a moving average. A run counts as at most twice that, since the host may have stalled.
    time_ += (std::min(time, 2 * time_) - time_) / 8;
  }
  basis_ = Basis::runs;
}

}  // namespace infill
