#pragma once

#include <algorithm>

#include "packer/gate/constants.hpp"

namespace infill::gate {

/// A batch process's totals, from which its share is reviewed.
struct Totals {
  Duration worked{};   ///< The estimated GPU time of its work.
  Duration wanting{};  ///< The time during which it had work unfinished, or was held.
  Duration yielded{};  ///< The time during which programs with a target held it.
};

/// Keeps a batch process's totals from samples of its state, about a millisecond apart.
class WorkMeter {
 public:
  static constexpr Duration interval = 1ms;

  /// Counts work as it is launched. It enters the totals no faster than time passes.
  void launch(Duration time) noexcept { queued_ = std::max(queued_ + time, Duration{}); }

  /// Leaves out the time until now, for a process that starts again after a rest.
  void resume(Duration now) noexcept { sampled_at_ = now; }

  void sample(Duration now, bool is_drained, bool is_held, Duration yielded) noexcept {
    const Duration elapsed = std::max(now - sampled_at_, Duration{});
    const Duration worked = std::min(queued_, elapsed);
    sampled_at_ = now;
    // What is left when the work has drained was overestimated, or ran on several streams at once.
    queued_ = is_drained ? Duration{} : queued_ - worked;
    totals_.worked += worked;
    if (!is_drained || is_held) totals_.wanting += elapsed;
    totals_.yielded = yielded;
  }

  [[nodiscard]] const Totals& totals() const noexcept { return totals_; }

 private:
  Totals totals_;
  Duration queued_{};
  Duration sampled_at_{};
};

}  // namespace infill::gate
