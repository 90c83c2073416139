#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "packer/sizes.hpp"
#include "runtime/dispatch/time_alone.hpp"

namespace infill {

/// Holds the expected demand and time of one kernel at one geometry, of a graph's node, or of a
/// tenant's closures. Any thread may call `time`, `demand`, `shape` and `guess`. Only one at a time
/// may use the other members.
class WorkEstimate {
 public:
  /// Starts with no time, and learns one from runs. `shape` gives the resources that the work
  /// holds.
  explicit WorkEstimate(const Demand& shape) : shape_(shape) {}

  /// Starts from the time in `shape`, which came from the tenant's profile, unless that profile has
  /// lost its trust.
  WorkEstimate(const Demand& shape, std::shared_ptr<ProfileTrust> trust);

  /// Returns an estimate for `parts` that run one after another, and together hold `shape`. It
  /// starts from the time in `shape` if that is known, and answers to the profile if they all do.
  [[nodiscard]] static std::shared_ptr<WorkEstimate> sum_of(
      std::span<const std::shared_ptr<WorkEstimate>> parts, const Demand& shape);

  /// Returns the expected time, or nullopt while it is unknown.
  [[nodiscard]] std::optional<Duration> time() const noexcept {
    const Duration duration = duration_.load(std::memory_order_relaxed);
    return duration == unknown ? std::nullopt : std::optional(duration);
  }

  /// Returns the expected demand. Until its time is known, the work counts as filling the device.
  [[nodiscard]] Demand demand() const noexcept;

  /// Returns the resources that the work holds, whether or not its time is known.
  [[nodiscard]] const Demand& shape() const noexcept { return shape_; }

  /// Takes `time` from similar work, unless a time is known. The first run replaces it.
  void guess(Duration time) noexcept;

  /// Returns the profile's time for the work, before runs adjusted it. If the time did not come
  /// from a profile, returns the current estimate.
  [[nodiscard]] Duration profiled_time() const noexcept {
    return trust_ ? shape_.duration : demand().duration;
  }

  /// Records whether a run agreed with the profile's time. If several runs disagree before any
  /// agrees, the time is learned again from runs, and this returns the trust that the caller should
  /// withdraw. In every other case it returns null.
  [[nodiscard]] ProfileTrust* apply_verdict(Verdict verdict) noexcept;

  /// Moves the estimate towards `time`. Other work can only slow a run, so a run that was not
  /// `alone` never raises the estimate.
  void observe(Duration time, bool alone) noexcept;

  /// Adopts a time from a warm-up, unless the estimate started from a profile.
  void assume(Duration time) noexcept;

  // These three fields must be set before the estimate is shared with other threads.
  std::optional<ElasticShape> elastic;
  std::shared_ptr<const Sizes> sizes;  ///< The sizes of an elastic kernel.
  int cluster_blocks = 1;

  TimeAlone time_alone;

 private:
  static constexpr Duration unknown{-1};
  // The first runs are often cold, so the fastest of this many counts.
  static constexpr int warm_up_runs = 4;

  Demand shape_;
  std::atomic<Duration> duration_ = unknown;
  int runs_ = 0;
  std::shared_ptr<ProfileTrust> trust_;  // Null unless the time came from a profile.
  // Whether the profile's time still awaits a run that agrees with it.
  bool is_unconfirmed_ = false;
  int disagreements_ = 0;
};

/// Returns the shape and the expected time of each estimate that has a time.
[[nodiscard]] std::vector<Demand> known_work(
    std::span<const std::shared_ptr<WorkEstimate>> estimates);

/// Corrects the estimates of a segment's steps, after the segment took `time`. `steps` are the
/// demands that it was launched with. `alone` says that no other tenant's work ran beside it.
void learn_from_segment(std::span<const Demand> steps,
                        std::span<const std::shared_ptr<WorkEstimate>> estimates, Duration time,
                        bool alone);

}  // namespace infill
