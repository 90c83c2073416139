#pragma once

#include <cmath>
#include <cstdint>

// These definitions let one kernel's source compile for the GPU and for the CPU. Multiply-adds are
// written as `fmaf`, so that the two agree bit for bit.

#ifdef __CUDACC__
#define INFILL_HOST_DEVICE __host__ __device__
#define INFILL_DEVICE __device__
#define INFILL_PRAGMA(text) _Pragma(#text)
#define INFILL_UNROLL(times) INFILL_PRAGMA(unroll times)
#else
#define INFILL_HOST_DEVICE
#define INFILL_DEVICE
#define INFILL_UNROLL(times)
#endif

namespace infill::kernels {

/// The most threads that a block of a built-in kernel may have.
inline constexpr unsigned block_threads = 256;

/// The `Shared` type of a kernel that uses no shared memory.
struct NoSharedMemory {};

/// Four floats, which a thread moves with one 16-byte access.
struct alignas(16) Four {
  float x, y, z, w;
};

INFILL_HOST_DEVICE inline std::uint32_t scramble(std::uint32_t x) {
  return (x ^ (x >> 15U)) * 2654435761U;
}

}  // namespace infill::kernels
