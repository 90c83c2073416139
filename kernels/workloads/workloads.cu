// This file compiles the built-in kernels into one module. The plain kernels come from the .cuh
// files, and each elastic kernel gets its entry point here.

#include "kernels/launch/block.cuh"
#include "kernels/workloads/heat.cuh"
#include "kernels/workloads/quadratic.cuh"
#include "kernels/workloads/suite.hpp"
#include "kernels/workloads/triad.cuh"

using namespace infill::kernels;

#define INFILL_ELASTIC(name, Kernel)                             \
  extern "C" __global__ void __launch_bounds__(block_threads)    \
      name(const Kernel kernel, const infill::ItemRange items) { \
    __shared__ Kernel::Shared shared;                            \
    kernel.run(DeviceBlock{items}, shared);                      \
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
