#pragma once

#include "include/infill/elastic.cuh"

namespace infill::kernels {

/// A `DeviceBlock` is the interface through which a built-in kernel's `run` (see
/// kernels/builder.hpp) uses its thread block on the GPU. `HostBlock` has the same
/// interface on the CPU.
struct DeviceBlock {
  /// A `Local` holds a value for each thread, which lasts from one `each_thread` to the next.
  template <class T>
  struct Local {
    __device__ T& operator[](int /*thread*/) { return value; }
    T value;
  };

  [[nodiscard]] __device__ int index() const { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ int count() const { return static_cast<int>(gridDim.x); }
  [[nodiscard]] __device__ int threads() const { return static_cast<int>(blockDim.x); }
  /// The launch handles the items from `first` to `end - 1`.
  [[nodiscard]] __device__ int first() const { return static_cast<int>(items.first); }
  [[nodiscard]] __device__ int end() const { return static_cast<int>(items.end); }

  /// Calls `visit(thread)` on every thread, and ends with a barrier.
  template <class Visit>
  __device__ void each_thread(Visit visit) const {
    visit(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  /// Calls `visit(i)` for this block's part of the launch's items, with no barrier.
  template <class Visit>
  __device__ void each_item(Visit visit) const {
    for_each_item(items, [&](std::int64_t i) { visit(static_cast<int>(i)); });
  }

  /// Calls `visit(i)` with the thread's own index in the grid, for a launch with a thread for each
  /// item.
  template <class Visit>
  __device__ void own_item(Visit visit) const {
    visit(static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x));
  }

  __device__ void wait() const { __syncthreads(); }
  __device__ static void add(unsigned& to, unsigned value) { atomicAdd(&to, value); }
  __device__ static float inverse_root(float x) { return rsqrtf(x); }

  ItemRange items;
};

}  // namespace infill::kernels
