#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

// This memory-bound kernel is STREAM's triad, which moves 12 bytes for each multiply-add. It needs
// blocks of `block_threads`, and a grid that exactly covers the arrays.
extern "C" __global__ void __launch_bounds__(block_threads)
    infill_triad(float4* __restrict__ out, const float4* __restrict__ b,
                 const float4* __restrict__ c) {
  const unsigned i = blockIdx.x * block_threads + threadIdx.x;
  const float4 x = b[i];
  const float4 y = c[i];
  out[i] = {triad(x.x, y.x), triad(x.y, y.y), triad(x.z, y.z), triad(x.w, y.w)};
}

}  // namespace infill::kernels
