#pragma once

#include <span>
#include <string>
#include <vector>

#include "profiler/recording.hpp"

namespace infill {

/// Divides one device's activities, sorted by start, into requests. An activity belongs to the
/// request in which the host issued it, which may have ended before the device ran it.
/// `Step::kernel` indexes the recording's kernels.
[[nodiscard]] std::vector<RequestProfile> split_requests(
    const Recording& recording, std::span<const Activity* const> activities,
    std::vector<std::string>& warnings);

}  // namespace infill
