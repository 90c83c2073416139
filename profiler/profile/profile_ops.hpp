#pragma once

#include <infill/profile.hpp>

#include "profiler/scaling/scaling_model.hpp"

namespace infill {

/// Adds the launches and requests of another recording of the workload to `profile`. If only one of
/// the two is a timeline, the other adds its counters and measured curves to their common kernels.
/// @throws InputError when the two are from different cards.
void merge(Profile& profile, Profile more);

/// Gives every kernel its DRAM share and, unless it has a measured one, its curve.
/// @throws InputError when a kernel could not have run on the profile's card.
void predict_curves(Profile& profile, const ScalingConstants& constants = {});

/// The profile as it would be on `gpu`. On another card than its own, it is labelled estimated.
/// @throws InputError when a kernel cannot run there.
[[nodiscard]] Profile retarget(Profile profile, const GpuSpec& gpu);

/// N of one request: sum(n* t(n*)) / S over its kernels, the time that it would take if it wasted
/// nothing.
[[nodiscard]] Micros needed_time(const Profile& profile, const RequestProfile& request) noexcept;

/// n* t(n*) / (S t(S)): the part of the device's time that the kernel needs.
[[nodiscard]] double needed_share(const KernelProfile& kernel) noexcept;

}  // namespace infill
