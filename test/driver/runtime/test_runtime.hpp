#pragma once

#include "test/driver/test_driver.hpp"

// Controls the stand-in for the CUDA runtime. The stand-in passes the runtime's calls on to the
// test driver, so that programs built with `-cudart shared`, PyTorch among them, run without a
// card. It also implements just enough of cuBLAS and cuDNN for PyTorch.

namespace infill::test_driver {

/// Describes the program's kernel that has this mangled name. Call it before that kernel is first
/// used. A kernel that is not described keeps its name and geometry, and computes nothing.
void define_runtime_kernel(Kernel kernel);

}  // namespace infill::test_driver
