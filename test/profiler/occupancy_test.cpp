#include <random>

#include <cuda_occupancy.h>
#include <gtest/gtest.h>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"

namespace infill::test {
namespace {

cudaOccResult nvidia_occupancy(const Footprint& footprint, const GpuSpec& gpu) {
  cudaOccDeviceProp device;
  device.computeMajor = gpu.capability.major;
  device.computeMinor = gpu.capability.minor;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = gpu.threads_per_sm;
  device.regsPerBlock = architecture(gpu.capability).registers_per_block;
  device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.numSms = gpu.sms;
  device.sharedMemPerBlock = 48 * KiB;
  device.sharedMemPerMultiprocessor = static_cast<std::size_t>(gpu.shared_per_sm);
  device.reservedSharedMemPerBlock = gpu.capability.major >= 8 ? KiB : 0;
  device.sharedMemPerBlockOptin =
      device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;

  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = 1024;
  function.numRegs = footprint.registers;
  function.numBlockBarriers = 1;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;

  const cudaOccDeviceState state;
  cudaOccResult result{};
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(
                &result, &device, &function, &state, static_cast<int>(footprint.block.count()),
                static_cast<std::size_t>(footprint.shared_bytes)),
            CUDA_OCC_SUCCESS);
  return result;
}

unsigned flag_of(SmResource resource) {
  switch (resource) {
    case SmResource::threads: return OCC_LIMIT_WARPS;
    case SmResource::blocks: return OCC_LIMIT_BLOCKS;
    case SmResource::registers: return OCC_LIMIT_REGISTERS;
    case SmResource::shared_memory: break;
  }
  return OCC_LIMIT_SHARED_MEMORY;
}

TEST(Occupancy, AgreesWithNvidiaOnEveryComputeCapability) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return std::uniform_int_distribution(0, most)(random); };
  for (const Architecture& architecture : architectures()) {
    const GpuSpec gpu = complete_gpu({.capability = architecture.capability, .sms = 10});
    for (int trial = 0; trial < 20'000; ++trial) {
      // The shifts favour small values. Without them, nearly every kernel would fit one block or
      // none.
      const Footprint footprint{.block = {1 + static_cast<std::uint32_t>(up_to(1023 >> up_to(4)))},
                                .registers = up_to(255 >> up_to(3)),
                                .shared_bytes = up_to((240 * 1024) >> up_to(18))};
      const cudaOccResult expected = nvidia_occupancy(footprint, gpu);
      const Occupancy actual = occupancy(footprint, gpu);
      const auto describe = [&] {
        return testing::Message() << to_string(gpu.capability) << ": " << footprint.block.x
                                  << " threads, " << footprint.registers << " registers, "
                                  << footprint.shared_bytes << " bytes";
      };
      ASSERT_EQ(actual.blocks_per_sm, expected.activeBlocksPerMultiprocessor) << describe();
      ASSERT_NE(flag_of(actual.limited_by) & expected.limitingFactors, 0) << describe();
    }
  }
}

}  // namespace
}  // namespace infill::test
