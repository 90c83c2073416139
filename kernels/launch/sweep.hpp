#pragma once

#include <functional>

#include <infill/profile.hpp>

// Searches for the least that a kernel needs. They bisect, since each run on a card takes 0.1 s.

namespace infill::kernels {

/// Over the blocks and threads of an elastic kernel whose textbook launch is `natural`, in at most
/// a dozen runs. `time` runs it alone at a geometry.
[[nodiscard]] GeometryCurve sweep_geometry(const Footprint& natural, const GpuSpec& gpu,
                                           const std::function<Micros(const Footprint&)>& time);

/// Over lanes of whole groups of SMs. `run` is given a number of SMs, and returns how many it got.
[[nodiscard]] ScalingCurve sweep_sms(ScalingPoint whole, int group,
                                     const std::function<ScalingPoint(int)>& run);

}  // namespace infill::kernels
