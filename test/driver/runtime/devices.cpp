// Implements the stand-in CUDA runtime's errors, devices and contexts.

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "test/driver/runtime/calls.hpp"
#include "test/driver/test_driver.hpp"

namespace infill::test_runtime {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

struct Device {
  CUcontext context = nullptr;
  CUstream default_stream = nullptr;
};

// Makes the device's primary context current. The context is never released, as in the real
// runtime.
CUresult open_device(int ordinal, Device& opened) {
  static auto* const mutex = new std::mutex;
  static auto* const devices = new std::map<int, Device>;
  const std::scoped_lock lock(*mutex);
  Device& device = (*devices)[ordinal];
  CUresult result = cuInit(0);
  if (result == CUDA_SUCCESS && device.context == nullptr) {
    test_driver::set_lazy_load_stalls(true);  // Programs load their kernels lazily by default.
    result = cuDevicePrimaryCtxRetain(&device.context, ordinal);
  }
  if (result == CUDA_SUCCESS) result = cuCtxSetCurrent(device.context);
  if (result == CUDA_SUCCESS && device.default_stream == nullptr) {
    result = cuStreamCreateWithPriority(&device.default_stream, CU_STREAM_NON_BLOCKING, 0);
    test_driver::set_default_stream(device.default_stream);
  }
  opened = device;
  return result;
}

// Returns an H100's properties. Those that infill also queries come from the test driver.
cudaDeviceProp properties_of(int device) {
  const auto ask = [&](CUdevice_attribute attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    return value;
  };
  cudaDeviceProp p{};
  cuDeviceGetName(std::data(p.name), sizeof p.name, device);
  cuDeviceGetUuid(&p.uuid, device);
  cuDeviceTotalMem(&p.totalGlobalMem, device);
  p.major = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  p.minor = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  p.multiProcessorCount = ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  p.maxThreadsPerMultiProcessor = ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  p.maxBlocksPerMultiProcessor = ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  p.l2CacheSize = ask(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  p.warpSize = ask(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxGridSize[0] = 0x7FFFFFFF;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.regsPerBlock = p.regsPerMultiprocessor = ask(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  p.sharedMemPerBlock = 48 * KiB;
  p.sharedMemPerBlockOptin =
      static_cast<std::size_t>(ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  p.sharedMemPerMultiprocessor = 228 * KiB;
  return p;
}

CUresult not_supported() { return CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace

int enter() {
  CUcontext context = nullptr;
  CUdevice device = 0;
  if (cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr) {
    cuCtxGetDevice(&device);
  } else {
    cudaSetDevice(0);
  }
  return device;
}

cudaError_t result_of(CUresult result) {
  const auto error = static_cast<cudaError_t>(result);  // Both enums use the same numbers.
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

CUstream driver_stream(cudaStream_t stream) {
  const int ordinal = enter();
  if (stream != nullptr && stream != cudaStreamLegacy && stream != cudaStreamPerThread) {
    return stream;
  }
  Device device;
  open_device(ordinal, device);
  return device.default_stream;
}

}  // namespace infill::test_runtime

using namespace infill::test_runtime;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorStreamCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated:
      return "operation failed due to a previous error during capture";
    default: return "an error from the test driver";
  }
}

cudaError_t cudaDriverGetVersion(int* version) { return result_of(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

// PyTorch looks up many functions that it may never call, and requires an address for each.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* status) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  *function = dlsym(driver, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(driver, name);
  if (*function == nullptr) *function = reinterpret_cast<void*>(not_supported);
  if (status != nullptr) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  const CUresult started = cuInit(0);
  return result_of(started == CUDA_SUCCESS ? cuDeviceGetCount(count) : started);
}

cudaError_t cudaSetDevice(int ordinal) {
  Device device;
  return result_of(open_device(ordinal, device));
}

cudaError_t cudaGetDevice(int* device) {
  *device = enter();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  enter();
  *properties = properties_of(device);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  enter();
  const cudaDeviceProp p = properties_of(device);
  const std::map<cudaDeviceAttr, std::size_t> known = {
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, p.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, p.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, p.sharedMemPerBlock}};
  if (!known.contains(attribute)) {
    return forward(cuDeviceGetAttribute, value, static_cast<CUdevice_attribute>(attribute), device);
  }
  *value = static_cast<int>(known.at(attribute));
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return forward(cuCtxGetStreamPriorityRange, least, greatest);
}

cudaError_t cudaDeviceSynchronize() { return forward(cuCtxSynchronize); }
