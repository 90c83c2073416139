#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "profiler/recording.hpp"
#include "runtime/cuda/cuda_work.hpp"
#include "runtime/cuda/function_table.hpp"
#include "runtime/dispatch/closure_kinds.hpp"
#include "runtime/dispatch/kernel_ranges.hpp"

namespace infill {

/// Turns one tenant's submissions into `CudaWork`, with footprints from the driver and times from
/// the tenant's profile. Any thread may call it while a context is current. Each catalog has its
/// own lock, so that loading a kernel delays no other tenant.
class WorkCatalog {
 public:
  /// `closures_may_narrow` lets closures run on a green context. `warn` is called, on any thread,
  /// if the profile turns out not to match the card or the work.
  /// @throws InputError when a kernel of the profile cannot run on `gpu`.
  WorkCatalog(GpuSpec gpu, const std::optional<Profile>& profile, bool closures_may_narrow,
              ProfileTrust::Warn warn);

  [[nodiscard]] const std::shared_ptr<ProfileTrust>& trust() const noexcept { return trust_; }

  /// Stops trusting the profile if it lacks most of `kernels`, or if its total time for them
  /// disagrees with `seen`, their measured total. `alone` says that no other work slowed them.
  void check_profile(std::span<const KernelKey> kernels, std::optional<Duration> seen,
                     bool alone) const;

  /// Takes the times and curves of these kernels from a warm-up's `profile`, for later requests.
  void adopt(const Profile& profile);

  /// Replaces the estimate for the closures of one kind and size with the results of a warm-up.
  /// `time` is the duration of the first run, and `shape` the resources that it held.
  void learn_closures(const RequestOptions& kind, Demand shape, Duration time, TimeAlone alone);
  /// Returns whether such closures have an expected time, from the profile, a warm-up or a run.
  [[nodiscard]] bool knows_closures(const RequestOptions& kind);
  [[nodiscard]] bool closures_may_narrow() const noexcept { return closure_min_sms_ == 1; }

  /// Makes later requests launch their elastic kernels in ranges of about `length`, where a kernel
  /// takes an `ItemRange`. See `range_length`.
  void set_range_length(Duration length) noexcept { range_length_ = length; }

  /// Returns the kernels of the tenant's typical request, for planning lanes: those of its profile,
  /// or else those that have run. Returns none if the tenant has submitted only closures.
  [[nodiscard]] std::vector<Demand> typical_work();

  // The overloads build the work for one request, and may throw `InputError` or `CudaError`.
  [[nodiscard]] CudaWork::Pointer describe(std::span<const KernelLaunch> kernels);
  [[nodiscard]] CudaWork::Pointer describe(std::span<const RequestStep> steps);
  [[nodiscard]] CudaWork::Pointer describe(Closure&& closure, const RequestOptions& kind);

  /// Returns a new estimate for each node. Nodes share no estimates, since one kernel may take
  /// different times within a graph. `times` is empty, or has each node's time from CUPTI.
  [[nodiscard]] GraphPlan::Nodes learn(std::span<const GraphNode> nodes,
                                       std::span<const Duration> times = {}) const;

 private:
  struct Profiled {
    Demand demand;  // The demand of a launch that takes the kernel's mean time.
    KernelProfile kernel;
    std::shared_ptr<ProfileTrust> trust;
  };

  void forget_launches();
  [[nodiscard]] const Profiled* find(const KernelKey& kernel) const;
  [[nodiscard]] Demand shape_of(const GraphNode& node, std::optional<Duration> time) const;
  [[nodiscard]] CudaWork::Pointer add_estimates(CudaWork::Pointer work);
  std::shared_ptr<WorkEstimate> look_up(const Copy& copy);
  std::shared_ptr<WorkEstimate> look_up(const KernelLaunch& kernel, const FunctionInfo& info);
  [[nodiscard]] std::size_t add_kernel(CudaWork& work, std::size_t index);
  [[nodiscard]] KernelRanges& ranges_of(const std::shared_ptr<WorkEstimate>& whole,
                                        const FunctionInfo& info);
  [[nodiscard]] std::shared_ptr<WorkEstimate> learn(const KernelLaunch& kernel,
                                                    const FunctionInfo& info) const;
  void guess_time(const KernelLaunch& kernel, const FunctionInfo& info,
                  const std::shared_ptr<WorkEstimate>& estimate);

  GpuSpec gpu_;
  std::map<KernelKey, Profiled> profiled_;
  std::vector<Demand> profiled_request_;  // The kernels of the profile's first request.
  ProfileTrust::Warn warn_;
  std::shared_ptr<ProfileTrust> trust_;
  int closure_min_sms_;
  std::atomic<Duration> range_length_ = Duration::max();

  mutable std::mutex mutex_;
  std::map<KernelKey, Profiled>
      measured_;  // The kernels of `adopt`, which come before `profiled_`.
  ClosureKinds closures_{nullptr};
  bool has_run_closures_ = false;
  FunctionTable functions_;
  std::map<std::tuple<Function, Geometry, std::optional<Extent>>, std::shared_ptr<WorkEstimate>>
      launches_;
  // The same estimates as in `launches_`, by kernel and then by the number of threads or items.
  std::map<Function, EstimatesBySize> sizes_;
  // How the kernels that take an `ItemRange` are divided, by their estimates in `launches_`.
  std::map<const WorkEstimate*, KernelRanges> ranges_;
  std::map<std::size_t, std::shared_ptr<WorkEstimate>> copies_;  // The key is the length in bytes.
};

}  // namespace infill
