#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "profiler/recording.hpp"
#include "runtime/cuda/cuda_work.hpp"

namespace infill {

/// Turns one tenant's submissions into work, with footprints from the driver and times from the
/// tenant's profile. Any thread may call it, with a context current. It has a lock of its own, so
/// that loading a kernel holds up no other tenant.
class WorkCatalog {
 public:
  /// `closures_may_narrow` lets closures run on a green context.
  /// `warn` is told, on any thread, when the profile turns out not to match.
  /// @throws InputError when a kernel of the profile cannot run on `gpu`.
  WorkCatalog(GpuSpec gpu, const std::optional<Profile>& profile, bool closures_may_narrow,
              ProfileTrust::Warn warn);

  [[nodiscard]] const std::shared_ptr<ProfileTrust>& trust() const noexcept { return trust_; }

  /// Withdraws the trust in the profile if it lacks most of these kernels, or if it gives them
  /// another time than `seen`, which is the sum of their times.
  void check_profile(std::span<const KernelKey> kernels, std::optional<Duration> seen,
                     bool alone) const;

  /// Replaces what is known of the tenant's closures with what a warm-up showed. `time` is that of
  /// the first run, and `shape` what it held.
  void learn_closures(Demand shape, Duration time, TimeAlone alone);
  /// Returns whether the packer has a time for them, from the profile, a warm-up or a run.
  [[nodiscard]] bool knows_closures();
  [[nodiscard]] bool closures_may_narrow() const noexcept { return closure_min_sms_ == 1; }

  // Each throws InputError or CudaError.
  [[nodiscard]] CudaWork::Pointer describe(std::span<const KernelLaunch> kernels);
  [[nodiscard]] CudaWork::Pointer describe(Closure&& closure);

  /// New knowledge for each node, since one kernel may take different times in one graph. `times`
  /// is empty, or has each node's time as CUPTI measured it.
  [[nodiscard]] GraphPlan::Nodes learn(std::span<const GraphNode> nodes,
                                       std::span<const Duration> times = {}) const;

 private:
  struct FunctionInfo {
    std::string name;
    std::vector<std::size_t> parameter_sizes;
    Dim3 cluster;  // Compiled in.
  };

  struct Profiled {
    Demand demand;  // Of a launch of the mean time.
    float needed_room;
    bool has_measured_loads;  // They come from a sweep or from counters, and not from a model.
  };

  [[nodiscard]] const Profiled* find(const KernelKey& kernel) const;
  [[nodiscard]] Demand shape_of(const GraphNode& node, std::optional<Duration> time) const;
  const FunctionInfo& inspect(Function function);
  std::shared_ptr<WorkEstimate> look_up(const KernelLaunch& kernel);
  [[nodiscard]] std::shared_ptr<WorkEstimate> learn(const KernelLaunch& kernel,
                                                    const FunctionInfo& info) const;

  GpuSpec gpu_;
  std::map<KernelKey, Profiled> profiled_;
  std::shared_ptr<ProfileTrust> trust_;
  int closure_min_sms_;
  std::mutex mutex_;
  std::shared_ptr<WorkEstimate> closures_;
  std::map<Function, FunctionInfo> functions_;
  std::map<std::tuple<Function, Geometry, std::optional<Extent>>, std::shared_ptr<WorkEstimate>>
      launches_;
};

}  // namespace infill
