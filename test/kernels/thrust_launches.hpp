#pragma once

#include <vector>

#include "kernels/catalog.hpp"
#include "profiler/recording.hpp"

namespace infill::test {

/// A `ThrustCall` records what a warmed-up call of the Thrust plugin did on the test driver, where
/// Thrust's kernels compute nothing.
struct ThrustCall {
  std::vector<KernelKey> kernels;  ///< The launches, with mangled names and H100 footprints.
  bool kept_to_its_stream = true;
  std::int64_t waits = 0;  ///< The number of waits for a stream or for the device.
};

/// Returns the workloads that call Thrust, in each size.
[[nodiscard]] std::vector<kernels::Recipe> thrust_workloads();

/// Calls the plugin with `scratch_bytes` of scratch space, and returns what the call did.
/// @throws std::runtime_error with the plugin's error message.
[[nodiscard]] ThrustCall call_thrust(const kernels::Recipe& recipe, std::size_t scratch_bytes);

/// Calls the plugin with as much scratch space as a `Workload` gives it.
[[nodiscard]] ThrustCall call_thrust(const kernels::Recipe& recipe);

}  // namespace infill::test
