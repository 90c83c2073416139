#pragma once

#include "kernels/catalog.hpp"
#include "profiler/recording.hpp"

// These functions estimate a workload's profile on an H100, from counts of its bytes and
// instructions. "Built-in workloads" in docs/scenarios.md gives the formula.

namespace infill::kernels {

/// A launch's estimated time, and the times for which it keeps DRAM and the SMs busy.
struct Times {
  Micros dram;
  Micros sms;
  Micros total;
};

/// Returns the times of a launch of a fixed geometry. `total` counts the whole launch's work.
[[nodiscard]] Times times_of(const Cost& total);

/// Returns a profile of one request, which is these launches one after another.
[[nodiscard]] Profile profile_of_launches(std::span<const std::pair<KernelKey, Times>> launches);

/// Returns the workload's profile, with a sweep of each elastic kernel, or nullopt if a launch has
/// no estimate. Kernels whose estimates have no name get `default_name`, and from the second
/// function on, a number after it.
/// @throws InputError if an estimate or a geometry is impossible.
[[nodiscard]] std::optional<Profile> estimate_profile(const Outline& outline,
                                                      std::string_view default_name);

}  // namespace infill::kernels
