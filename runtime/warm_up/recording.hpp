#pragma once

#include <string_view>

#include "profiler/cupti/run_trace.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

/// Records one tenant's warm-up with CUPTI. If CUPTI is missing or in use, or other tenants are
/// serving, it warns the user instead. CUPTI is off again after `finish` or the destructor.
class WarmUpRecording {
 public:
  WarmUpRecording(SchedulerCore& core, TenantRecord& tenant);
  WarmUpRecording(const WarmUpRecording&) = delete;
  WarmUpRecording& operator=(const WarmUpRecording&) = delete;
  ~WarmUpRecording();

  /// Returns the trace, or null if CUPTI is not recording.
  [[nodiscard]] const std::shared_ptr<RunTrace>& trace() const noexcept { return trace_; }

  struct Result {
    std::vector<TracedRun> runs;
    Profile profile;  ///< A profile with one request for each run.
  };

  /// Stops recording, and makes the result the tenant's latest profile. Returns nullopt if no
  /// kernel was recorded.
  [[nodiscard]] std::optional<Result> finish();

  /// Tells the user why the warm-up goes without CUPTI's times.
  void warn(std::string_view cause);
  /// Returns the latest such cause, or an empty string.
  [[nodiscard]] const std::string& cause() const noexcept { return cause_; }

 private:
  SchedulerCore& core_;
  TenantRecord& tenant_;
  std::shared_ptr<RunTrace> trace_;
  std::string cause_;
};

/// Makes `profile` the one that `Tenant::profile` returns.
void publish_profile(TenantRecord& tenant, std::optional<Profile> profile);

/// Has the tenant's later requests use the times and curves of a warm-up's `profile`, and passes on
/// the profile's warnings.
void adopt_profile(SchedulerCore& core, TenantRecord& tenant, const Profile& profile);

}  // namespace infill
