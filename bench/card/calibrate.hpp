#pragma once

#include "bench/platform/platform.hpp"
#include "profiler/cards/device_file.hpp"

// Calibration has two halves, `measure_card` and `fit_device`, so that the fit can run after a
// borrowed card has been returned.

namespace infill {

/// Measures the host's costs, the scaling curves of four kernels, and how each pair of those
/// kernels slows each other. The result is not yet fitted.
/// @throws NoGpuError, CudaError
[[nodiscard]] DeviceFile measure_card(int ordinal);

/// Fits the model to what `measure_card` found. It needs no GPU.
/// @throws InputError when the file has been fitted already.
[[nodiscard]] DeviceFile fit_device(DeviceFile device);

/// Returns a scenario in which the four calibration kernels are tenants that always have work. Its
/// workloads are loaded.
[[nodiscard]] Scenario calibration_scenario(const GpuSpec& gpu, bool is_tiny);

/// Returns how much each tenant is slowed by each other one, when the two share the SMs.
[[nodiscard]] std::vector<DeviceFile::Pair> pair_slowdowns(const Scenario& scenario,
                                                           const Platform& platform);

}  // namespace infill
