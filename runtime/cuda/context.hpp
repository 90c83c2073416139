#pragma once

#include <new>
#include <vector>

#include <infill/gpu.hpp>

#include "runtime/cuda/driver.hpp"

namespace infill {

/// @throws NoGpuError when there is no such device.
[[nodiscard]] CUdevice cuda_device(int ordinal);
[[nodiscard]] int cuda_device_count();
[[nodiscard]] int device_attribute(CUdevice device, CUdevice_attribute attribute);
/// Returns the UUID as nvidia-smi writes it: "GPU-" and 32 hexadecimal digits.
[[nodiscard]] std::string device_uuid(CUdevice device);

/// Reads a card's properties from the driver, without creating a context.
[[nodiscard]] GpuSpec query_gpu(int ordinal);
/// Returns the properties of the current context's card.
[[nodiscard]] GpuSpec current_gpu();
/// Returns the properties of every card, by ordinal. The result is never empty.
[[nodiscard]] std::vector<GpuSpec> query_gpus();

/// Holds a reference to a device's primary context, which the CUDA runtime uses too.
class PrimaryContext {
 public:
  /// @throws NoGpuError
  explicit PrimaryContext(int ordinal);
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext();

  [[nodiscard]] CUcontext get() const noexcept { return context_; }
  [[nodiscard]] CUdevice device() const noexcept { return device_; }

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

/// Makes a context current on this thread and selects relaxed capture mode, until the scope ends.
/// In the default mode, polling an event would invalidate a graph capture on any other thread.
class ContextScope {
 public:
  /// @throws CudaError
  explicit ContextScope(CUcontext context);
  explicit ContextScope(const PrimaryContext& context) : ContextScope(context.get()) {}
  /// Never throws. On failure, the calls made inside the scope report that there is no context.
  ContextScope(CUcontext context, std::nothrow_t /*tag*/) noexcept;
  ContextScope(const PrimaryContext& context, std::nothrow_t tag) noexcept
      : ContextScope(context.get(), tag) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const Driver& api_ = driver();
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  CUresult pushed_;
  CUresult exchanged_;
};

}  // namespace infill
