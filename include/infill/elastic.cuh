#pragma once

#include <cstdint>

#include <infill/item_range.hpp>

// Loops for elastic kernels, whose blocks and threads infill chooses. Such a kernel takes its work
// from one of these loops, reads `blockDim.x` where it needs the block's size, and never waits for
// another block. Submit it with `KernelLaunch::elastic`.
//
//   __global__ void scale(float* values, std::int64_t count, float factor) {
//     infill::for_each_item(count, [&](std::int64_t i) { values[i] *= factor; });
//   }
//
// A kernel that runs for long holds up tenants with a target. If it takes its items as an
// `ItemRange`, infill may launch it as several short kernels, one after another, with a part of the
// range each. Whatever the kernel does outside its loop then happens once for each part.
//
//   __global__ void scale(float* values, infill::ItemRange items, float factor) {
//     infill::for_each_item(items, [&](std::int64_t i) { values[i] *= factor; });
//   }
//
// A floating-point sum over a block or over the grid depends on the geometry in its last bits.

namespace infill {

/// Calls `visit(i)` once for each index in the range, on some thread of the grid. Neighbouring
/// threads get neighbouring indices.
template <class Visit>
__device__ void for_each_item(ItemRange items, Visit visit) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = items.first + (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
       i < items.end; i += stride) {
    visit(i);
  }
}

/// Does the same for each index from 0 to `items - 1`.
template <class Visit>
__device__ void for_each_item(std::int64_t items, Visit visit) {
  for_each_item(ItemRange{0, items}, visit);
}

/// Splits the range into tiles of up to `blockDim.x` items, and calls `visit(first, count)` for
/// each tile. Every thread of one block makes that call, so `visit` may use `__syncthreads` and
/// shared memory.
template <class Visit>
__device__ void for_each_tile(ItemRange items, Visit visit) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t first = items.first + (std::int64_t{blockIdx.x} * blockDim.x);
       first < items.end; first += stride) {
    const std::int64_t left = items.end - first;
    visit(first, left < blockDim.x ? static_cast<unsigned>(left) : blockDim.x);
    __syncthreads();  // All threads must finish before the next tile reuses the shared memory.
  }
}

/// Does the same for the items from 0 to `items - 1`.
template <class Visit>
__device__ void for_each_tile(std::int64_t items, Visit visit) {
  for_each_tile(ItemRange{0, items}, visit);
}

}  // namespace infill
