// This file compiles the built-in kernels into one module, with an entry point for each.

#include "kernels/launch/block.cuh"

#define INFILL_FOR_EACH_KERNEL(name, Kernel)                     \
  extern "C" __global__ void __launch_bounds__(block_threads)    \
      name(const Kernel kernel, const infill::ItemRange items) { \
    __shared__ Kernel::Shared shared;                            \
    kernel.run(DeviceBlock{items}, shared);                      \
  }

#include "kernels/all_workloads.hpp"
