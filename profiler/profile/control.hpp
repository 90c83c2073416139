#pragma once

#include <optional>
#include <span>

#include "profiler/recording.hpp"

namespace infill {

/// Several kernels that go as one and take longer than this are outside the packer's control: it is
/// twice the segment with which the packer protects a target.
inline constexpr Duration longest_controlled = std::chrono::microseconds(200);

/// Of one device's activities. None unless the recording is a timeline with any kernel time.
[[nodiscard]] std::optional<Control> measure_control(const Recording& recording,
                                                     std::span<const Activity* const> activities);

}  // namespace infill
