#pragma once

#include "bench/platform/platform.hpp"

namespace infill {

/// The model of a process for each participant. One runs at a time, as fast as it does alone, until
/// its work or its slice ends.
[[nodiscard]] std::unique_ptr<Executor> model_time_slices(const Platform& platform,
                                                          std::span<const Participant> participants,
                                                          const HostCosts& costs);

/// What it assumes, for a report.
[[nodiscard]] std::string describe_time_slices(const HostCosts& costs);

}  // namespace infill
