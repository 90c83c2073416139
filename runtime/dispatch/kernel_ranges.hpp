#pragma once

#include <memory>
#include <optional>

#include <infill/item_range.hpp>

#include "runtime/dispatch/work_estimate.hpp"

// This file decides how a long elastic kernel that takes an `ItemRange` is divided into several
// launches. The runtime and the model both use it.

namespace infill {

/// Returns how long one range of a tenant's kernels should run, or `Duration::max()` if its kernels
/// stay whole. Splitting costs launches, so it is done only for the sake of a much tighter target
/// than the tenant's own. `tightest` is the tightest target of all tenants.
[[nodiscard]] Duration range_length(std::optional<Duration> target,
                                    std::optional<Duration> tightest,
                                    Duration piece_length) noexcept;

/// Divides one kernel into ranges, each of which is an elastic step with an estimate of its own.
///
/// A range is a whole number of waves. A wave is as many blocks as fill the card, and fewer blocks
/// would leave SMs idle and might take just as long.
class KernelRanges {
 public:
  /// `whole` is the estimate for the undivided kernel, and must have its `elastic` shape. `trust`
  /// is that of the profile from which its time came, or null.
  KernelRanges(std::shared_ptr<WorkEstimate> whole, std::shared_ptr<ProfileTrust> trust,
               const GpuSpec& gpu);

  /// Chooses ranges of about `length`, from what has been learned so far. The kernel stays whole
  /// while its time is unknown, or is not well over `length`.
  void revise(Duration length);

  /// Returns the number of ranges, which is 1 if the kernel stays whole.
  [[nodiscard]] std::int64_t count() const noexcept { return count_; }
  /// Returns the items of a range, counted from the kernel's first item.
  [[nodiscard]] ItemRange items(std::int64_t index) const noexcept;
  /// Returns the estimate for a range. All ranges but the last share one.
  [[nodiscard]] const std::shared_ptr<WorkEstimate>& estimate(std::int64_t index) const noexcept {
    return index + 1 < count_ ? each_ : last_;
  }

 private:
  [[nodiscard]] std::shared_ptr<WorkEstimate> estimate_for(ItemRange range, Micros per_item) const;

  std::shared_ptr<WorkEstimate> whole_;
  std::shared_ptr<ProfileTrust> trust_;
  ElasticShape shape_;
  std::int64_t wave_ = 0;  // The items of one wave.

  Duration length_ = Duration::max();
  std::int64_t count_ = 1;
  std::int64_t items_each_ = shape_.items;  // The items of each range but the last.
  std::shared_ptr<WorkEstimate> each_ = whole_;
  std::shared_ptr<WorkEstimate> last_ = whole_;
};

}  // namespace infill
