#pragma once

#include <source_location>
#include <string>
#include <type_traits>

#include <cuda.h>
#include <cudaTypedefs.h>

#include <infill/error.hpp>

#include "runtime/cuda/driver_functions.hpp"

namespace infill {

/// The CUDA driver, loaded at run time so that programs start on a machine without one.
struct Driver {
  // cuda.h renames some of these with macros, and does so alike here and where they are called.
#define INFILL_MEMBER(name, version) PFN_##name##_v##version name = nullptr;
  INFILL_DRIVER_FUNCTIONS(INFILL_MEMBER)
#undef INFILL_MEMBER

  int version = 0;      ///< 13000 for CUDA 13.0.
  int connections = 0;  ///< Streams beyond this many wait for each other.
  /// It is the tests' stand-in, so nothing timed on it is a measurement.
  bool is_test_driver = false;
};

/// Loads and initialises the driver on first use.
/// @throws NoGpuError
[[nodiscard]] const Driver& driver();

/// Returns "CUDA 12.5" for 12050.
[[nodiscard]] std::string cuda_version_text(int version);

/// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)"
[[nodiscard]] std::string describe(CUresult result);

/// Whether the context is dead, so that every later call fails too.
[[nodiscard]] bool is_sticky(CUresult result) noexcept;

/// For a call whose failure could not be reported, or would leak: tries it up to three times.
/// `call` returns a `CUresult`, or else throws `CudaError`.
template <class Call>
auto with_retries(Call call) {
  for (int attempt = 1; attempt < 3; ++attempt) {
    if constexpr (std::is_void_v<decltype(call())>) {
      try {
        return call();
      } catch (const CudaError&) {
        continue;
      }
    } else if (call() == CUDA_SUCCESS) {
      return CUDA_SUCCESS;
    }
  }
  return call();
}

/// The error of a failed call, with the call's site.
[[nodiscard]] CudaError cuda_error(CUresult result, const char* call,
                                   std::source_location site = std::source_location::current());

inline void check_cuda(CUresult result, const char* call,
                       std::source_location site = std::source_location::current()) {
  if (result != CUDA_SUCCESS) throw cuda_error(result, call, site);
}

/// Calls a driver function, and throws `CudaError` if it fails.
#define INFILL_CU(function, ...) \
  ::infill::check_cuda(::infill::driver().function(__VA_ARGS__), #function)

}  // namespace infill
