#pragma once

#include <vector>

#include <infill/profile.hpp>

namespace infill {

/// Returns the kernel's total time, multiplied by the share of the SM-time that it does not need.
[[nodiscard]] Micros wasted_time(const KernelProfile& kernel);

/// Returns the indices of the profile's kernels, sorted so that the most wasted time comes first.
[[nodiscard]] std::vector<std::size_t> kernels_by_waste(const Profile& profile);

}  // namespace infill
