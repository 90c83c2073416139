#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

// Memory-bound: STREAM's triad, with 12 bytes moved for each multiply-add.
extern "C" __global__ void __launch_bounds__(block_threads)
    infill_triad(float4* __restrict__ out, const float4* __restrict__ b,
                 const float4* __restrict__ c) {
  const unsigned i = blockIdx.x * block_threads + threadIdx.x;
  const float4 x = b[i];
  const float4 y = c[i];
  out[i] = {triad(x.x, y.x), triad(x.y, y.y), triad(x.z, y.z), triad(x.w, y.w)};
}

}  // namespace infill::kernels
