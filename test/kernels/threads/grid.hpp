#pragma once

#include <atomic>
#include <cmath>
#include <functional>
#include <optional>

// This header emulates enough of CUDA for the host's compiler to compile our .cu files, and to run
// their kernels with an OS thread for each CUDA thread. Define __shared__ before including a .cu
// file.

// An inline kernel that no test calls is never assembled, so it may contain PTX assembly.
#define __global__ inline
#define __device__
#define __launch_bounds__(threads)

struct Index {
  unsigned x = 0;
};

struct float4 {
  float x, y, z, w;
};

inline thread_local Index threadIdx;
inline thread_local Index blockIdx;
inline Index blockDim;
inline Index gridDim;

void __syncthreads();
long long clock64();

// The addition is relaxed, as CUDA's is, so that it orders no other access.
inline unsigned atomicAdd(unsigned* to, unsigned value) {
  return std::atomic_ref(*to).fetch_add(value, std::memory_order_relaxed);
}

inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

namespace infill::test {

/// This is true in a build under ThreadSanitizer.
inline constexpr bool finds_races = INFILL_THREAD_SANITIZER != 0;

struct Grid {
  unsigned blocks = 1;
  unsigned threads = 32;
  /// Each thread skips its call of `__syncthreads` with this index, as if it had been forgotten.
  std::optional<int> missing_barrier{};
};

/// Calls `kernel` on every thread of the grid. Blocks run one after another, because they use the
/// same copy of shared memory, so only races within a block show.
void launch(const Grid& grid, const std::function<void()>& kernel);

}  // namespace infill::test
