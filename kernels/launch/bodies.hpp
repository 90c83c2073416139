#pragma once

#include <cmath>
#include <cstdint>

// This header holds the arithmetic that the built-in kernels share with the host. Multiply-adds are
// written as `fmaf`, so that the GPU and the CPU agree bit for bit.

#ifdef __CUDACC__
#define INFILL_HOST_DEVICE __host__ __device__
#define INFILL_DEVICE __device__
#else
#define INFILL_HOST_DEVICE
#define INFILL_DEVICE
#endif

namespace infill::kernels {

inline constexpr unsigned block_threads = 256;
/// The number of values that a thread of `triad` or `quadratic` handles, which is one 16-byte load.
inline constexpr unsigned values_per_thread = 4;

/// The `Shared` type of an elastic kernel that uses no shared memory.
struct NoSharedMemory {};

INFILL_HOST_DEVICE inline float triad(float b, float c) { return fmaf(3.0F, c, b); }

/// Applies one step of a map that is chaotic, and stays bounded for inputs in [0, 1]. A single
/// missed step therefore shows in the result.
INFILL_HOST_DEVICE inline float quadratic_step(float x) { return fmaf(x, x, -1.9F); }

INFILL_HOST_DEVICE inline float heat_step(float left, float centre, float right) {
  return fmaf(0.25F, left, fmaf(0.25F, right, 0.5F * centre));
}

INFILL_HOST_DEVICE inline std::uint32_t scramble(std::uint32_t x) {
  return (x ^ (x >> 15U)) * 2654435761U;
}

}  // namespace infill::kernels
