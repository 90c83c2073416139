#pragma once

#include "bench/platform/platform.hpp"

namespace infill {

/// Returns an executor that models time-slicing, with a process for each participant. One process
/// runs at a time, as fast as it does alone, until its work or its slice ends.
[[nodiscard]] std::unique_ptr<Executor> model_time_slices(const Platform& platform,
                                                          std::span<const Participant> participants,
                                                          const HostCosts& costs);

/// Describes the slice length and switch cost that `model_time_slices` assumes, for a report.
[[nodiscard]] std::string describe_time_slices(const HostCosts& costs);

}  // namespace infill
