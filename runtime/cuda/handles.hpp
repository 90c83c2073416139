#pragma once

#include <bit>
#include <span>
#include <utility>
#include <vector>

#include <infill/gpu.hpp>
#include <infill/kernel_launch.hpp>

#include "runtime/cuda/driver.hpp"

// This file holds the owners of driver handles, and common calls on those handles. All of them,
// destructors included, need a current context. Failed calls throw `CudaError`.

namespace infill {

/// A move-only owner of a driver handle. `Destroy` is the member of `Driver` that frees the handle.
template <class Handle, auto Destroy>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Handle handle) noexcept : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  // The result is dropped: the driver may have shut down first, and then there is nothing to free.
  ~Owned() {
    if (handle_ != Handle{}) (driver().*Destroy)(handle_);
  }

  [[nodiscard]] Handle get() const noexcept { return handle_; }

 private:
  Handle handle_{};
};

using OwnedStream = Owned<CUstream, &Driver::cuStreamDestroy>;
using OwnedEvent = Owned<CUevent, &Driver::cuEventDestroy>;
using OwnedModule = Owned<CUmodule, &Driver::cuModuleUnload>;
using OwnedMemory = Owned<CUdeviceptr, &Driver::cuMemFree>;

template <class T>
[[nodiscard]] T* pointer_to(const OwnedMemory& memory) noexcept {
  return std::bit_cast<T*>(memory.get());
}

/// The range of CUDA's stream priorities, in which a lower number is more urgent.
struct PriorityRange {
  int least = 0;
  int greatest = 0;
};

[[nodiscard]] PriorityRange priority_range();

/// Creates a non-blocking stream, which does not wait for the legacy default stream.
[[nodiscard]] OwnedStream make_stream(int cuda_priority = 0);

/// Creates an event with timing disabled, since timing would add microseconds to each record.
[[nodiscard]] OwnedEvent make_event();

/// Loads kernels that were built with infill.
/// @throws NoGpuError when the driver is older than the compiler that built them.
[[nodiscard]] OwnedModule load_module(const void* image);
[[nodiscard]] CUfunction get_function(const OwnedModule& module, const char* name);

[[nodiscard]] int function_attribute(CUfunction function, CUfunction_attribute attribute);

/// Returns the demangled name.
[[nodiscard]] std::string function_name(CUfunction function);

/// Returns the cluster shape that was compiled into the kernel, or 1x1x1 if there is no such shape.
[[nodiscard]] Dim3 required_cluster(CUfunction function, const GpuSpec& gpu);

/// Returns whether a kernel in clusters can run on the stream `lane`: either all its clusters fit
/// there at once, or they never did on the stream `whole`. A cluster needs its SMs in one GPC, so
/// only the driver knows.
[[nodiscard]] bool clusters_fit_lane(CUfunction function, const Geometry& geometry,
                                     std::int64_t cluster_blocks, CUstream whole, CUstream lane);

/// Returns a launch's footprint, with the registers and static shared memory that the driver
/// reports.
[[nodiscard]] Footprint footprint_of(CUfunction function, const Geometry& geometry);

[[nodiscard]] OwnedMemory allocate(std::size_t bytes);

void launch_kernel(CUfunction function, const Geometry& geometry, CUstream stream, void** arguments,
                   void** extra);
void launch_kernel(const KernelLaunch& kernel, const Geometry& geometry, CUstream stream);

/// Launches a kernel at its own geometry. The kernel must not be elastic.
inline void launch_kernel(const KernelLaunch& kernel, CUstream stream) {
  launch_kernel(kernel, kernel.geometry(), stream);
}

/// Copies `values` to new device memory, and waits for the copy.
template <class T>
[[nodiscard]] OwnedMemory upload(const std::vector<T>& values, CUstream stream) {
  OwnedMemory memory = allocate(values.size() * sizeof(T));
  INFILL_CU(cuMemcpyHtoDAsync, memory.get(), values.data(), values.size() * sizeof(T), stream);
  INFILL_CU(cuStreamSynchronize, stream);
  return memory;
}

/// Copies the first `count` values to the host after the stream's earlier work, and waits for them.
template <class T>
[[nodiscard]] std::vector<T> download(const OwnedMemory& memory, std::size_t count,
                                      CUstream stream) {
  std::vector<T> values(count);
  INFILL_CU(cuMemcpyDtoHAsync, values.data(), memory.get(), count * sizeof(T), stream);
  INFILL_CU(cuStreamSynchronize, stream);
  return values;
}

}  // namespace infill
