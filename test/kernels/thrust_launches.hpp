#pragma once

#include <vector>

#include "kernels/catalog.hpp"
#include "profiler/recording.hpp"

namespace infill::test {

/// What a warm call of the Thrust plugin did on the test driver, where its kernels compute nothing.
struct ThrustCall {
  std::vector<KernelKey> kernels;  ///< They have mangled names, and the footprints of an H100.
  bool kept_to_its_stream = true;
  std::int64_t waits = 0;  ///< This counts waits for a stream and for the device.
};

/// @throws std::runtime_error with what the plugin reports.
[[nodiscard]] ThrustCall call_thrust(const kernels::Builtin& builtin, std::size_t scratch_bytes);

/// Does the same with as much scratch space as a workload gives it.
[[nodiscard]] ThrustCall call_thrust(const kernels::Builtin& builtin);

}  // namespace infill::test
