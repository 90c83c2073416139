#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

// This latency-bound kernel has a small grid, in which each block diffuses heat around its own ring
// of cells. The steps cannot overlap, so more SMs would not help. The kernel needs blocks of
// `block_threads`, and a grid that exactly covers the arrays.
extern "C" __global__ void __launch_bounds__(block_threads)
    infill_heat(float* __restrict__ out, const float* __restrict__ in, int steps) {
  // The ring is double-buffered, so that one barrier for each step is enough.
  __shared__ float rings[2][block_threads];
  const unsigned cell = threadIdx.x;
  const unsigned left = (cell + block_threads - 1) % block_threads;
  const unsigned right = (cell + 1) % block_threads;
  float heat = in[blockIdx.x * block_threads + cell];
  for (int step = 0; step < steps; ++step) {
    float* const ring = rings[step & 1];
    ring[cell] = heat;
    __syncthreads();
    heat = heat_step(ring[left], heat, ring[right]);
  }
  out[blockIdx.x * block_threads + cell] = heat;
}

}  // namespace infill::kernels
