// The built-in kernels.

#include "kernels/launch/block.cuh"
#include "kernels/workloads/suite.hpp"

using namespace infill::kernels;

#define INFILL_ELASTIC(name, Kernel)                                                      \
  extern "C" __global__ void __launch_bounds__(block_threads) name(const Kernel kernel) { \
    __shared__ Kernel::Shared shared;                                                     \
    kernel.run(DeviceBlock(), shared);                                                    \
  }

INFILL_ELASTIC(infill_saxpy, Saxpy)
INFILL_ELASTIC(infill_stencil, Stencil)
INFILL_ELASTIC(infill_black_scholes, BlackScholes)
INFILL_ELASTIC(infill_matmul, Matmul)
INFILL_ELASTIC(infill_histogram, Histogram)
INFILL_ELASTIC(infill_spmv, Spmv)
INFILL_ELASTIC(infill_nbody, Nbody)
INFILL_ELASTIC(infill_clear, Clear)
INFILL_ELASTIC(infill_relu, Relu)

// The rest each load one part of a card. They take blocks of `block_threads`, and a grid that
// covers their arrays.

// Memory-bound: STREAM's triad, with 12 bytes moved for each multiply-add.
extern "C" __global__ void __launch_bounds__(block_threads)
    infill_triad(float4* __restrict__ out, const float4* __restrict__ b,
                 const float4* __restrict__ c) {
  const unsigned i = blockIdx.x * block_threads + threadIdx.x;
  const float4 x = b[i];
  const float4 y = c[i];
  out[i] = {triad(x.x, y.x), triad(x.y, y.y), triad(x.z, y.z), triad(x.w, y.w)};
}

// Compute-bound: four independent chains for each thread keep the FMA pipe full.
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

// Small grid: each block diffuses heat around its own ring of cells. The steps cannot overlap, so
// more SMs would not help.
extern "C" __global__ void __launch_bounds__(block_threads)
    infill_heat(float* __restrict__ out, const float* __restrict__ in, int steps) {
  // Two rings, so that one barrier a step is enough.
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
