#pragma once

#include <dlfcn.h>

#include <atomic>

#include <cudaTypedefs.h>

namespace infill::proxy {

/// A `Symbol` is one function of NVIDIA's driver, which is looked up at its first use.
class Symbol {
 public:
  /// `older` names a version with the same signature, for drivers that lack `name`.
  constexpr explicit Symbol(const char* name, const char* older = nullptr) noexcept
      : name_(name), older_(older) {}

  /// Returns the function's address, or null if this driver does not have it.
  [[nodiscard]] void* address() noexcept {
    if (!is_known_.load(std::memory_order_acquire)) look_up();
    return address_.load(std::memory_order_relaxed);
  }

 private:
  void look_up() noexcept;

  const char* name_;
  const char* older_;
  std::atomic<void*> address_ = nullptr;
  std::atomic<bool> is_known_ = false;
};

template <class Pointer>
class Function;

/// A `Function` calls the driver directly. If the driver lacks it, it fails as unsupported.
template <class... Parameters>
class Function<CUresult (*)(Parameters...)> {
 public:
  constexpr explicit Function(const char* name, const char* older = nullptr) noexcept
      : symbol_(name, older) {}

  CUresult operator()(Parameters... arguments) noexcept {
    const auto function = reinterpret_cast<CUresult (*)(Parameters...)>(symbol_.address());
    return function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
  }

 private:
  Symbol symbol_;
};

/// The functions that the proxy calls for its own ends. Drivers for CUDA 12.5 have them all.
namespace driver {
inline constinit Function<PFN_cuCtxFromGreenCtx_v12040> context_of_green{"cuCtxFromGreenCtx"};
inline constinit Function<PFN_cuCtxGetCurrent_v4000> current_context{"cuCtxGetCurrent"};
inline constinit Function<PFN_cuCtxGetDevice_v2000> current_device{"cuCtxGetDevice"};
inline constinit Function<PFN_cuCtxPopCurrent_v4000> pop_context{"cuCtxPopCurrent_v2"};
inline constinit Function<PFN_cuCtxPushCurrent_v4000> push_context{"cuCtxPushCurrent_v2"};
inline constinit Function<PFN_cuDeviceGetCount_v2000> device_count{"cuDeviceGetCount"};
inline constinit Function<PFN_cuDeviceGetDefaultMemPool_v11020> default_pool{
    "cuDeviceGetDefaultMemPool"};
inline constinit Function<PFN_cuDeviceGetGraphMemAttribute_v11040> graph_memory{
    "cuDeviceGetGraphMemAttribute"};
inline constinit Function<PFN_cuDeviceGetMemPool_v11020> current_pool{"cuDeviceGetMemPool"};
inline constinit Function<PFN_cuDeviceGetUuid_v11040> device_uuid{"cuDeviceGetUuid_v2"};
inline constinit Function<PFN_cuDeviceGraphMemTrim_v11040> trim_graph_memory{
    "cuDeviceGraphMemTrim"};
inline constinit Function<PFN_cuDevicePrimaryCtxGetState_v7000> primary_state{
    "cuDevicePrimaryCtxGetState"};
inline constinit Function<PFN_cuDevicePrimaryCtxRelease_v11000> release_primary{
    "cuDevicePrimaryCtxRelease_v2"};
inline constinit Function<PFN_cuDevicePrimaryCtxRetain_v7000> retain_primary{
    "cuDevicePrimaryCtxRetain"};
inline constinit Function<PFN_cuDeviceTotalMem_v3020> total_memory{"cuDeviceTotalMem_v2"};
inline constinit Function<PFN_cuEventCreate_v2000> create_event{"cuEventCreate"};
inline constinit Function<PFN_cuEventDestroy_v4000> destroy_event{"cuEventDestroy_v2"};
inline constinit Function<PFN_cuEventElapsedTime_v12080> time_between{"cuEventElapsedTime_v2",
                                                                      "cuEventElapsedTime"};
inline constinit Function<PFN_cuEventQuery_v2000> query_event{"cuEventQuery"};
inline constinit Function<PFN_cuEventRecord_v2000> record_event{"cuEventRecord"};
inline constinit Function<PFN_cuFuncGetName_v12030> function_name{"cuFuncGetName"};
inline constinit Function<PFN_cuGraphGetNodes_v10000> graph_nodes{"cuGraphGetNodes"};
inline constinit Function<PFN_cuGraphMemAllocNodeGetParams_v11040> allocation_of{
    "cuGraphMemAllocNodeGetParams"};
inline constinit Function<PFN_cuGraphMemFreeNodeGetParams_v11040> freed_by{
    "cuGraphMemFreeNodeGetParams"};
inline constinit Function<PFN_cuGraphNodeGetType_v10000> node_type{"cuGraphNodeGetType"};
inline constinit Function<PFN_cuKernelGetName_v12030> kernel_name{"cuKernelGetName"};
inline constinit Function<PFN_cuMemPoolGetAttribute_v11020> pool_attribute{"cuMemPoolGetAttribute"};
inline constinit Function<PFN_cuMemPoolTrimTo_v11020> trim_pool{"cuMemPoolTrimTo"};
inline constinit Function<PFN_cuStreamGetCtx_v9020> stream_context{"cuStreamGetCtx"};
inline constinit Function<PFN_cuStreamIsCapturing_v10000> capture_status{"cuStreamIsCapturing"};
inline constinit Function<PFN_cuStreamQuery_v2000> query_stream{"cuStreamQuery"};
inline constinit Function<PFN_cuThreadExchangeStreamCaptureMode_v10010> exchange_capture_mode{
    "cuThreadExchangeStreamCaptureMode"};
}  // namespace driver

/// Returns this thread's current context, or null if it has none.
[[nodiscard]] inline CUcontext current_context() noexcept {
  CUcontext context = nullptr;
  return driver::current_context(&context) == CUDA_SUCCESS ? context : nullptr;
}

/// Returns whether the stream is being captured.
[[nodiscard]] inline bool is_captured(CUstream stream) noexcept {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver::capture_status(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// Makes a context current for as long as it lives.
class InContext {
 public:
  explicit InContext(CUcontext context) noexcept
      : is_pushed_(context != current_context() && driver::push_context(context) == CUDA_SUCCESS) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    if (CUcontext popped = nullptr; is_pushed_) driver::pop_context(&popped);
  }

 private:
  bool is_pushed_;
};

/// While a `RelaxedCapture` lives, this thread's calls cannot invalidate a capture of other
/// streams.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept { driver::exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver::exchange_capture_mode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace infill::proxy
