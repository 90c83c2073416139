#pragma once

#include <algorithm>
#include <cstdint>

#include "packer/gate/constants.hpp"

namespace infill::gate {

/// Learns how long one kind of launch takes, such as a function at one grid, from a few timings.
/// Another process's time slice can only lengthen a timing, so the shorter of two is believed.
class Estimate {
 public:
  [[nodiscard]] Duration time() const noexcept { return timings_ > 0 ? time_ : unknown_time; }
  [[nodiscard]] bool has_timing() const noexcept { return timings_ > 0; }
  [[nodiscard]] bool is_settled() const noexcept { return timings_ >= first_timings; }

  /// Returns whether the next launch should be timed.
  [[nodiscard]] bool wants_timing() const noexcept {
    return asked_ < first_timings || is_in_doubt_ || untimed_ >= launches_between_timings ||
           untimed_ * time() >= work_between_timings;
  }

  /// Counts a launch, which is charged `time()`.
  void launch(bool is_timed) noexcept {
    untimed_ = is_timed ? 0 : std::min(untimed_ + 1, launches_between_timings);
    if (is_timed) {
      asked_ = std::min(asked_ + 1, first_timings);
      is_in_doubt_ = false;
    }
    if (timings_ >= first_timings || early_launches_ >= most_early_launches) return;
    ++early_launches_;
    early_charges_ += time();
  }

  /// Takes in a timing. Returns by how much the launches before the first timings turn out to have
  /// been undercharged, which may be negative.
  Duration learn(Duration timing) noexcept {
    const Duration previous = latest_;
    latest_ = timing = std::max<Duration>(timing, 1us);
    if (timings_ >= first_timings) {
      // A sudden long timing is checked at the next launch.
      is_in_doubt_ = timing > 2 * time_ && previous <= 2 * time_;
      time_ = (time_ + std::min(timing, previous)) / 2;
      return {};
    }
    time_ = timings_++ == 0 ? timing : std::min(time_, timing);
    const Duration correction = (early_launches_ * time_) - early_charges_;
    early_charges_ += correction;
    return correction;
  }

 private:
  // This keeps the early charges from overflowing, if no timing ever arrives.
  static constexpr int most_early_launches = 4096;

  Duration time_{};
  Duration latest_{};
  int early_launches_ = 0;  // The launches before the first timings, and what they were charged.
  Duration early_charges_{};
  int asked_ = 0;
  int timings_ = 0;
  int untimed_ = 0;  // The launches since the last one that was timed.
  bool is_in_doubt_ = false;
};

}  // namespace infill::gate
