#pragma once

#include <memory>
#include <optional>

#include "runtime/dispatch/profile_trust.hpp"

namespace infill {

/// Holds how long some work is known to take alone on the whole device. The reported savings rest
/// on this time, and one that is too long would overstate them. Unlike the packer's estimate, it
/// therefore stays empty until there is evidence. One thread at a time may use it.
class TimeAlone {
 public:
  /// Starts with no time, until the work has run alone.
  TimeAlone() = default;

  /// Uses a profile's time while that profile is measured and trusted. A direct run replaces it.
  [[nodiscard]] static TimeAlone from_profile(Duration time,
                                              std::shared_ptr<const ProfileTrust> trust);

  /// Uses the best time of a warm-up's several runs. Only clearly faster runs replace it.
  [[nodiscard]] static TimeAlone from_warm_up(Duration time);

  /// Uses a lower bound on the time, until the first direct run replaces it.
  [[nodiscard]] static TimeAlone at_least(Duration time);

  [[nodiscard]] std::optional<Duration> get() const noexcept;

  /// Records a run. A run is `direct` if it had the whole device to itself, and was launched as it
  /// would be without infill. Any other run can only show that the stored time is too long.
  void observe(Duration time, bool direct) noexcept;

 private:
  enum class Basis : std::uint8_t { none, profile, warm_up, lower_bound, runs };

  Basis basis_ = Basis::none;
  Duration time_{};
  std::shared_ptr<const ProfileTrust> trust_;
  int direct_runs_ = 0;
  int faster_runs_ = 0;  // The number of consecutive runs that were clearly faster than `time_`.
};

/// Returns whether a run that took `time` shows that the work needs less than `claimed` alone.
[[nodiscard]] constexpr bool is_clearly_faster(Duration time, Duration claimed) noexcept {
  return time < claimed - (claimed / 5) - host_noise;
}

}  // namespace infill
