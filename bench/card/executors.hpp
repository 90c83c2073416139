#pragma once

#include "bench/platform/platform.hpp"
#include "kernels/launch/workload.hpp"

namespace infill {

/// A `CardTenant` is a workload that is loaded on the card, with the options of its tenant.
struct CardTenant {
  const kernels::Workload* workload = nullptr;
  TenantOptions options;
};

/// Returns an executor that runs the tenants through the library's public interface, as a serving
/// process would. If the policy is `direct`, it launches them without the library. Closing the
/// executor compares each output with the run alone, and adds the scheduler's warnings to
/// `warnings`.
[[nodiscard]] std::unique_ptr<Executor> open_card_executor(const SchedulerOptions& options,
                                                           std::span<const CardTenant> tenants,
                                                           std::set<std::string>& warnings);

}  // namespace infill
