// Implements the warm-up and the sweep of a request of kernels.

#include "base/errors.hpp"
#include "runtime/sweep/kernel_sweep.hpp"
#include "runtime/sweep/lanes.hpp"
#include "runtime/warm_up/recording.hpp"

namespace infill {
namespace {

ResolvedRequest resolve_all(const SchedulerCore& core, TenantRecord& tenant,
                            std::span<const KernelLaunch> kernels) {
  return with_context(tenant.label, [&] {
    std::ignore = tenant.catalog->describe(kernels);  // This refuses all that `submit` would.
    FunctionTable functions;
    const auto request = std::make_shared<std::vector<ResolvedKernel>>();
    for (const KernelLaunch& kernel : kernels)
      request->push_back(resolve(functions, kernel, core.gpu()));
    return ResolvedRequest(request);
  });
}

}  // namespace

Profile Tenant::sweep(std::span<const KernelLaunch> kernels, const SweepOptions& options) {
  const ContextScope scope(core_->context());
  Profile profile =
      sweep_kernels(*core_, *record_, resolve_all(*core_, *record_, kernels), options);
  publish_profile(*record_, profile);
  return profile;
}

void Tenant::warm_up(std::span<const KernelLaunch> kernels, const WarmUpOptions& options) {
  const ContextScope scope(core_->context());
  if (options.sweep) {
    adopt_profile(*core_, *record_, sweep(kernels));
  } else {
    std::string cause;
    std::optional<Profile> profile =
        record_kernels(*core_, *record_, resolve_all(*core_, *record_, kernels), 1, cause);
    if (!profile) return;
    finish_swept(*profile);
    record_->catalog->adopt(*profile);
  }
  // Lanes are planned by the kernels that the catalog has been shown.
  std::ignore = record_->catalog->describe(kernels);
  core_->arrange_lanes();
}

}  // namespace infill
