// This file holds kernels that report on the hardware, and two that test <infill/elastic.cuh>.

#include "include/infill/elastic.cuh"

extern "C" __global__ void infill_empty() {}

// Records each block's SM, and spins for `cycles` so that the other blocks must go to other SMs.
extern "C" __global__ void infill_sm_id(unsigned* ids, long long cycles) {
  unsigned id = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  if (threadIdx.x == 0) ids[blockIdx.x] = id;
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

extern "C" __global__ void infill_reverse_items(float* out, const float* in, std::int64_t count) {
  infill::for_each_item(count, [&](std::int64_t i) { out[count - 1 - i] = in[i]; });
}

// Reverses the array through dynamic shared memory, which must hold a float for each thread.
extern "C" __global__ void infill_reverse_tiles(float* out, const float* in, std::int64_t count) {
  extern __shared__ float tile[];
  infill::for_each_tile(count, [&](std::int64_t first, unsigned size) {
    if (threadIdx.x < size) tile[threadIdx.x] = in[first + threadIdx.x];
    __syncthreads();
    if (threadIdx.x < size) out[count - first - size + threadIdx.x] = tile[size - 1 - threadIdx.x];
  });
}
