#include "runtime/cuda/context.hpp"

#include <array>

#include <fmt/format.h>

#include "profiler/cards/gpu_table.hpp"

namespace infill {

int cuda_device_count() {
  int count = 0;
  INFILL_CU(cuDeviceGetCount, &count);
  return count;
}

CUdevice cuda_device(int ordinal) {
  if (const int count = cuda_device_count(); ordinal < 0 || ordinal >= count) {
    throw NoGpuError(fmt::format(
        "there is no GPU {}: the driver shows {}, numbered from 0. Check CUDA_VISIBLE_DEVICES",
        ordinal, count));
  }
  CUdevice device = 0;
  INFILL_CU(cuDeviceGet, &device, ordinal);
  return device;
}

int device_attribute(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  INFILL_CU(cuDeviceGetAttribute, &value, attribute, device);
  return value;
}

std::string device_uuid(CUdevice device) {
  CUuuid uuid{};
  INFILL_CU(cuDeviceGetUuid, &uuid, device);
  std::string text = "GPU";
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    const bool starts_part = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text +=
        fmt::format("{}{:02x}", starts_part ? "-" : "", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

GpuSpec query_gpu(int ordinal) {
  const CUdevice device = cuda_device(ordinal);
  const auto get = [&](CUdevice_attribute attribute) {
    return device_attribute(device, attribute);
  };
  std::array<char, 256> name{};
  INFILL_CU(cuDeviceGetName, name.data(), static_cast<int>(name.size() - 1), device);
  std::size_t memory = 0;
  INFILL_CU(cuDeviceTotalMem, &memory, device);
  return complete_gpu(
      {.name = name.data(),
       .capability = {get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                      get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)},
       .sms = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
       .threads_per_sm = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
       .blocks_per_sm = get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
       .shared_per_sm = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
       .memory = static_cast<Bytes>(memory),
       .l2 = get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
       .clock_mhz = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e3,
       .dram_gb_per_s = dram_gb_per_s(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
                                      get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH))});
}

GpuSpec current_gpu() {
  CUdevice device = 0;
  INFILL_CU(cuCtxGetDevice, &device);
  int ordinal = 0;
  while (cuda_device(ordinal) != device) ++ordinal;
  return query_gpu(ordinal);
}

std::vector<GpuSpec> query_gpus() {
  std::vector<GpuSpec> gpus = {query_gpu(0)};
  for (int ordinal = 1; ordinal < cuda_device_count(); ++ordinal)
    gpus.push_back(query_gpu(ordinal));
  return gpus;
}

PrimaryContext::PrimaryContext(int ordinal) : device_(cuda_device(ordinal)) {
  const CUresult result = driver().cuDevicePrimaryCtxRetain(&context_, device_);
  if (result != CUDA_SUCCESS) {
    throw NoGpuError(fmt::format("GPU {} cannot be used: {}. See what holds it with nvidia-smi",
                                 ordinal, cuda_error(result, "cuDevicePrimaryCtxRetain").what()));
  }
}

PrimaryContext::~PrimaryContext() { driver().cuDevicePrimaryCtxRelease(device_); }

// NOLINTNEXTLINE(bugprone-exception-escape): where there is a context, the driver has loaded.
ContextScope::ContextScope(CUcontext context, std::nothrow_t /*tag*/) noexcept
    : pushed_(with_retries([&] { return api_.cuCtxPushCurrent(context); })),
      exchanged_(with_retries([&] { return api_.cuThreadExchangeStreamCaptureMode(&mode_); })) {}

// The delegated constructor has completed by now, so a throw from this body runs the destructor.
ContextScope::ContextScope(CUcontext context) : ContextScope(context, std::nothrow) {
  check_cuda(pushed_, "cuCtxPushCurrent");
  check_cuda(exchanged_, "cuThreadExchangeStreamCaptureMode");
}

ContextScope::~ContextScope() {
  if (exchanged_ == CUDA_SUCCESS) api_.cuThreadExchangeStreamCaptureMode(&mode_);
  CUcontext popped = nullptr;
  if (pushed_ == CUDA_SUCCESS) api_.cuCtxPopCurrent(&popped);
}

}  // namespace infill
