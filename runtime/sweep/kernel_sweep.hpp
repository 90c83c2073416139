#pragma once

#include "runtime/cuda/resolved_kernel.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

// These functions profile a request of kernels. They run it in turns of the tenant's, and need the
// context to be current.

namespace infill {

using ResolvedRequest = std::shared_ptr<const std::vector<ResolvedKernel>>;

/// Runs the request `runs` times, and returns a profile with each launch's median time and with
/// the footprints that CUPTI saw. Without CUPTI's records it returns nullopt, and sets `cause`.
[[nodiscard]] std::optional<Profile> record_kernels(SchedulerCore& core, TenantRecord& tenant,
                                                    const ResolvedRequest& request, int runs,
                                                    std::string& cause);

/// Does what `Tenant::sweep` says.
[[nodiscard]] Profile sweep_kernels(SchedulerCore& core, TenantRecord& tenant,
                                    const ResolvedRequest& request, const SweepOptions& options);

}  // namespace infill
