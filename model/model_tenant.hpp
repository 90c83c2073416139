#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/ring.hpp"
#include "model/replay.hpp"
#include "runtime/dispatch/device.hpp"
#include "runtime/dispatch/kernel_ranges.hpp"
#include "runtime/dispatch/work_estimate.hpp"

namespace infill {

/// A `ModelWork` is one submitted request. The inherited `steps` are the estimates that the packer
/// sees, and `request` is what really runs.
struct ModelWork final : Work {
  void reach_front() const override;
  void revise() const override;
  void observe(std::size_t first, std::size_t count, Duration time, bool alone) const override;

  /// Returns the index of the step's first operation. The number of steps gives that of operations.
  [[nodiscard]] std::size_t first_operation(std::size_t step) const;

  const Replay* replay = nullptr;
  const Replay::Request* request = nullptr;
  mutable std::span<const std::shared_ptr<WorkEstimate>> estimates;  ///< One for each step.
  /// The graph's pieces by which the request runs, and its latest ones. Both are null without one.
  mutable std::shared_ptr<const Pieces> pieces;
  const std::shared_ptr<const Pieces>* latest_pieces = nullptr;
  /// If kernels are launched in ranges, `request` and `estimates` refer to these.
  Replay::Request ranged_request;
  std::vector<std::shared_ptr<WorkEstimate>> ranged_estimates;
};

/// A `ModelTenant` does for one run on the model what a tenant's catalog and graphs do on a card.
/// It starts from the estimates that the runtime would have, and corrects them with the runtime's
/// learner.
class ModelTenant {
 public:
  /// `replay` must outlive the tenant. `is_capped` says that the tenant is a process under an MPS
  /// cap. It then sees only its own SMs, so all its work runs on them.
  explicit ModelTenant(const Replay& replay, const CutOptions& cut_options = {},
                       const Conditions& conditions = {}, bool is_capped = false);

  /// Returns work for the request at this index in the profile. The work lasts until `release`.
  [[nodiscard]] const ModelWork& describe(std::size_t request);

  /// Returns what the scheduler knows of the first request, as `Applicant::work`.
  [[nodiscard]] std::vector<Demand> typical_work();

  /// Cuts the graphs again, for a narrow lane of `sms` SMs. No request may be under way.
  void cut_for_lane(int sms);

  /// Makes later requests launch their elastic kernels in ranges of about `length`, where a kernel
  /// takes an `ItemRange`. See `range_length`.
  void set_range_length(Duration length) noexcept { range_length_ = length; }

  /// Drops the oldest work, which must have ended.
  void release() { unfinished_.pop_front(); }

 private:
  using Estimates = std::vector<std::shared_ptr<WorkEstimate>>;

  // A `Kind` holds what is known of one of the profile's requests.
  struct Kind {
    Estimates estimates;  // A graph has `pieces` in their place.
    std::shared_ptr<const Pieces> pieces;
    std::weak_ptr<const ModelWork> latest;
  };

  [[nodiscard]] Kind& kind_of(std::size_t request);
  [[nodiscard]] Kind first_estimates(const Replay::Request& request);
  [[nodiscard]] std::shared_ptr<WorkEstimate> node_estimate(Demand node) const;
  [[nodiscard]] std::shared_ptr<WorkEstimate> launch_estimate(const Replay::Operation& operation);
  void split_kernels(ModelWork& work);
  [[nodiscard]] std::shared_ptr<WorkEstimate> from_profile(Demand shape) const;
  [[nodiscard]] Demand as_believed(Demand shape) const noexcept;

  const Replay& replay_;
  CutOptions cut_options_;
  double profile_error_;
  bool is_profiled_;
  bool is_capped_;
  std::shared_ptr<ProfileTrust> trust_;
  std::vector<Kind> kinds_;
  Estimates kernels_;  // All launches of a kernel share one estimate, as do all closures.
  std::shared_ptr<WorkEstimate> closures_;
  Duration range_length_ = Duration::max();
  std::map<std::uint32_t, KernelRanges> ranges_;  // For each kernel that takes an `ItemRange`.
  Ring<std::shared_ptr<const ModelWork>> unfinished_;
};

}  // namespace infill
