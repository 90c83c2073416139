// Implements the stand-in CUDA runtime's allocations and copies. Copies move real values.

#include <algorithm>
#include <bit>
#include <cstring>

#include "test/driver/runtime/calls.hpp"

using namespace infill::test_runtime;

namespace {

CUdeviceptr address_of(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

cudaMemoryType type_of(const void* pointer) {
  unsigned type = 0;
  const CUresult result =
      cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(pointer));
  if (result != CUDA_SUCCESS) return cudaMemoryTypeUnregistered;
  return type == CU_MEMORYTYPE_HOST ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  *pointer = nullptr;
  if (bytes == 0) return cudaSuccess;
  const cudaError_t error = forward(cuMemAlloc, reinterpret_cast<CUdeviceptr*>(pointer), bytes);
  // The test driver fills the start of a block with garbage. PyTorch reads counts that its kernels
  // never wrote here, for example to print a tensor, and copes far better with 0.
  if (error == cudaSuccess) std::memset(*pointer, 0, std::min<std::size_t>(bytes, 1U << 20U));
  return error;
}

cudaError_t cudaFree(void* pointer) {
  enter();
  return pointer != nullptr ? forward(cuMemFree, address_of(pointer)) : cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  return forward(cuMemAllocAsync, reinterpret_cast<CUdeviceptr*>(pointer), bytes,
                 driver_stream(stream));
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return forward(cuMemFreeAsync, address_of(pointer), driver_stream(stream));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return forward(cuDeviceGetDefaultMemPool, pool, device);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return forward(cuMemPoolSetAttribute, pool, static_cast<CUmemPool_attribute>(attribute), value);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t kept) {
  return forward(cuMemPoolTrimTo, pool, kept);
}

cudaError_t cudaHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  return forward(cuMemHostAlloc, pointer, bytes, flags);
}

cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) {
  return cudaHostAlloc(pointer, bytes, 0);
}

cudaError_t cudaFreeHost(void* pointer) { return forward(cuMemFreeHost, pointer); }

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return forward(cuMemGetInfo, free, total);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  attributes->device = enter();
  attributes->type = type_of(pointer);
  return cudaSuccess;
}

// A copy to or from pageable host memory waits for its stream, as it may in the real runtime.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  CUstream on = driver_stream(stream);
  if (bytes == 0) return cudaSuccess;
  const bool to_host = type_of(to) == cudaMemoryTypeUnregistered;
  if (!to_host && type_of(from) != cudaMemoryTypeUnregistered) {
    return forward(cuMemcpyAsync, address_of(to), address_of(from), bytes, on);
  }
  const cudaError_t error = to_host ? forward(cuMemcpyDtoHAsync, to, address_of(from), bytes, on)
                                    : forward(cuMemcpyHtoDAsync, address_of(to), from, bytes, on);
  return error != cudaSuccess ? error : cudaStreamSynchronize(on);
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  return forward(cuMemsetD8Async, address_of(to), static_cast<unsigned char>(value), bytes,
                 driver_stream(stream));
}

cudaError_t cudaMemset(void* to, int value, std::size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}
