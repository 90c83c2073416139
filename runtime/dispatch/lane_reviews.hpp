#pragma once

#include <algorithm>

#include <infill/units.hpp>

namespace infill {

/// Says when to plan the narrow lanes again, with what the policy has learnt from traffic. It
/// learns most soon after the tenants have changed, and moving a lane means rebuilding graphs. The
/// reviews therefore come ever less often, until the tenants change again.
class LaneReviews {
 public:
  static constexpr Duration first_interval = std::chrono::milliseconds(25);
  static constexpr Duration longest_interval = std::chrono::seconds(5);

  /// Starts again from the first interval.
  void restart(Duration now) noexcept { due_at_ = now + (interval_ = first_interval); }

  /// Returns whether a review is due, and if so schedules the next one.
  [[nodiscard]] bool take_due(Duration now) noexcept {
    if (now < due_at_) return false;
    due_at_ = now + interval_;
    interval_ = std::min(2 * interval_, longest_interval);
    return true;
  }

  [[nodiscard]] Duration due_at() const noexcept { return due_at_; }

 private:
  Duration interval_ = first_interval;
  Duration due_at_ = Duration::max();
};

}  // namespace infill
