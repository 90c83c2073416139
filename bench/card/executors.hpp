#pragma once

#include "bench/platform/platform.hpp"
#include "kernels/launch/workload.hpp"

namespace infill {

struct Player {
  const kernels::Workload* workload = nullptr;
  TenantOptions options;
};

/// Through the library's public interface, as a serving process would; or `direct`, without it.
/// Closing the stage compares each output with the run alone, and adds to `warnings`.
[[nodiscard]] std::unique_ptr<Executor> open_card_executor(const SchedulerOptions& options,
                                                           std::span<const Player> players,
                                                           std::set<std::string>& warnings);

}  // namespace infill
