#pragma once

#include <cstdint>

// Loops for elastic kernels, whose blocks and threads infill chooses. Such a kernel takes its work
// from one of these loops, reads `blockDim.x` where it needs the block's size, and never waits for
// another block. Submit it with `KernelLaunch::elastic`.
//
//   __global__ void scale(float* values, std::int64_t count, float factor) {
//     infill::for_each_item(count, [&](std::int64_t i) { values[i] *= factor; });
//   }
//
// A floating-point sum over a block or over the grid depends on the geometry in its last bits.

namespace infill {

/// Calls `visit(i)` once for each index from 0 to `items - 1`, on some thread of the grid.
/// Neighbouring threads get neighbouring indices.
template <class Visit>
__device__ void for_each_item(std::int64_t items, Visit visit) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < items;
       i += stride) {
    visit(i);
  }
}

/// Splits the items into tiles of up to `blockDim.x`, and calls `visit(first, count)` for each
/// tile. Every thread of one block makes that call, so `visit` may use `__syncthreads` and shared
/// memory.
template <class Visit>
__device__ void for_each_tile(std::int64_t items, Visit visit) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t first = std::int64_t{blockIdx.x} * blockDim.x; first < items; first += stride) {
    visit(first, items - first < blockDim.x ? static_cast<unsigned>(items - first) : blockDim.x);
    __syncthreads();  // All threads must finish before the next tile reuses the shared memory.
  }
}

}  // namespace infill
