#pragma once

// This header lists the elastic kernels. Each is a struct that holds the kernel's arguments, and
// whose `run` is the code of one block. nvcc compiles `run` with a `DeviceBlock`, and the host's
// compiler with a `HostBlock`. A block may be any number of whole warps up to `block_threads`.
// Every sum has a fixed order, so the geometry changes no bit of the result. The textbook launch,
// which a program would use without infill, has one thread for each of `items()`. Each kernel
// takes an `ItemRange`, and gives the same result if its items are divided among several launches.

#include "kernels/workloads/black_scholes.hpp"
#include "kernels/workloads/clear.hpp"
#include "kernels/workloads/histogram.hpp"
#include "kernels/workloads/matmul.hpp"
#include "kernels/workloads/nbody.hpp"
#include "kernels/workloads/relu.hpp"
#include "kernels/workloads/saxpy.hpp"
#include "kernels/workloads/spmv.hpp"
#include "kernels/workloads/stencil.hpp"
