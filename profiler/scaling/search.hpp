#pragma once

#include <functional>
#include <optional>

#include <infill/profile.hpp>

// These sweeps search for the fewest threads or SMs that keep a kernel close to its full speed.
// Two of them bisect, because each run on a card takes 0.1 s.

namespace infill {

/// Sweeps the grid and block sizes of an elastic kernel, in at most a dozen runs. `natural` is the
/// launch with one thread for each item. `time` runs the kernel alone at a given geometry.
[[nodiscard]] GeometryCurve sweep_geometry(const Footprint& natural, const GpuSpec& gpu,
                                           const std::function<Micros(const Footprint&)>& time);

/// Tries every block size, each with ever fewer blocks until the kernel has plainly slowed: every
/// whole number of blocks on each SM, and then every 16th of the SMs. Returns the points in the
/// order of `GeometryCurve::points`.
[[nodiscard]] std::vector<GeometryPoint> sweep_every_geometry(
    const Footprint& natural, const GpuSpec& gpu,
    const std::function<Micros(const Footprint&)>& time);

/// Sweeps lanes whose sizes are multiples of `group` SMs. `whole` is the run on the whole device.
/// `run` takes the number of SMs to ask for, and returns the number granted with the time. It
/// returns nullopt if the work must not run on so few.
[[nodiscard]] ScalingCurve sweep_sms(ScalingPoint whole, int group,
                                     const std::function<std::optional<ScalingPoint>(int)>& run);

}  // namespace infill
