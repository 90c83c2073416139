#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "packer/elastic.hpp"
#include "runtime/dispatch/time_alone.hpp"

namespace infill {

/// What is known of one kernel at one geometry, of a graph's node, or of a tenant's closures. Any
/// thread may call `demand`; one at a time may use the rest.
class WorkEstimate {
 public:
  /// `shape` is what the work holds. Its time is learned from runs.
  explicit WorkEstimate(const Demand& shape) : shape_(shape) {}

  /// Takes the time in `shape` from the tenant's profile, unless that is no longer trusted.
  WorkEstimate(const Demand& shape, std::shared_ptr<ProfileTrust> trust);

  /// Until its time is known, it counts as filling the device.
  [[nodiscard]] Demand demand() const noexcept;

  /// Returns the time that the profile gave it, before runs moved that. Without one, the time now.
  [[nodiscard]] Duration profiled_time() const noexcept {
    return trust_ ? shape_.duration : demand().duration;
  }

  /// Takes in a run's verdict on a time from the profile. If a few differ before one agrees, the
  /// time is learned again from runs, and the answer is the trust that the caller should withdraw.
  [[nodiscard]] ProfileTrust* apply_verdict(Verdict verdict) noexcept;

  /// Moves the time towards `time`. Other work can only slow a run, so one that was not `alone`
  /// never raises it.
  void observe(Duration time, bool alone) noexcept;

  /// Takes a time from a warm-up for its own, unless it has one from a profile.
  void assume(Duration time) noexcept;

  // Set before it is shared.
  std::optional<ElasticShape> elastic;
  int cluster_blocks = 1;

  TimeAlone time_alone;

 private:
  static constexpr Duration unknown{-1};
  static constexpr int warm_up_runs = 4;  // The first are often cold: of these, the fastest counts.

  Demand shape_;
  std::atomic<Duration> duration_ = unknown;
  int runs_ = 0;
  std::shared_ptr<ProfileTrust> trust_;  // It is null unless the time began as a profile's.
  bool is_unconfirmed_ = false;          // No run has yet agreed with the profile.
  int disagreements_ = 0;
};

}  // namespace infill
