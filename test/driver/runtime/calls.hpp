#pragma once

#include <string>

#include <cuda.h>
#include <cuda_runtime_api.h>

// Declares the helpers that the files of the stand-in CUDA runtime share.

namespace infill::test_runtime {

/// Returns the current device. A thread without a context gets device 0's primary context.
int enter();

/// Converts a driver result to a runtime error, and keeps a failure as this thread's last error.
cudaError_t result_of(CUresult result);

/// Calls a function of the driver, with a context current.
template <class... Parameters>
cudaError_t forward(CUresult (*function)(Parameters...),
                    std::type_identity_t<Parameters>... arguments) {
  enter();
  return result_of(function(arguments...));
}

/// Converts a runtime stream to a driver stream. The test driver refuses the default stream, so an
/// ordinary stream of the current device takes its place.
[[nodiscard]] CUstream driver_stream(cudaStream_t stream);

/// Launches a kernel that computes nothing, on behalf of a library. Returns whether it succeeded.
[[nodiscard]] bool launch_for_library(const std::string& name, dim3 grid, cudaStream_t stream);

}  // namespace infill::test_runtime
