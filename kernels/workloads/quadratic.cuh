#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

// This compute-bound kernel iterates the quadratic map. Four independent chains in each thread keep
// the FMA pipe full. It needs blocks of `block_threads`, and a grid that exactly covers the arrays.
extern "C" __global__ void __launch_bounds__(block_threads)
    infill_quadratic(float4* __restrict__ out, const float4* __restrict__ in, int steps) {
  const unsigned i = blockIdx.x * block_threads + threadIdx.x;
  float4 x = in[i];
#pragma unroll 16
  for (int step = 0; step < steps; ++step) {
    x = {quadratic_step(x.x), quadratic_step(x.y), quadratic_step(x.z), quadratic_step(x.w)};
  }
  out[i] = x;
}

}  // namespace infill::kernels
