#include "kernels/libraries/thrust_plugin.hpp"

#include <new>
#include <string>

#include <thrust/copy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/transform.h>
#include <cub/device/device_reduce.cuh>

#include "kernels/launch/device_code.hpp"

namespace infill::kernels {

struct Scramble {
  __device__ std::uint32_t operator()(std::uint32_t x) const { return scramble(x); }
};

// `Scratch` is Thrust's allocator for temporary storage. The default calls cudaMalloc and cudaFree,
// which stall every tenant. Each algorithm here allocates once and the stream runs them in order,
// so one buffer serves them all.
struct Scratch {
  using value_type = char;

  [[nodiscard]] char* allocate(std::ptrdiff_t bytes) const {
    if (static_cast<std::size_t>(bytes) > size) throw std::bad_alloc();
    return data;
  }
  void deallocate(char* /*pointer*/, std::size_t /*bytes*/) const noexcept {}

  char* data;
  std::size_t size;
};

}  // namespace infill::kernels

const char* infill_thrust_run(infill::kernels::ThrustAlgorithm algorithm, std::uint32_t* out,
                              const std::uint32_t* in, int count, char* scratch,
                              std::size_t scratch_bytes, CUstream_st* stream) {
  using enum infill::kernels::ThrustAlgorithm;
  thread_local std::string error;
  try {
    infill::kernels::Scratch allocator{scratch, scratch_bytes};
    const auto policy = thrust::cuda::par_nosync(allocator).on(stream);
    if (algorithm == sort) {
      thrust::copy_n(policy, in, count, out);
      thrust::sort(policy, out, out + count);
    } else if (algorithm == scan) {
      thrust::transform(policy, in, in + count, out, infill::kernels::Scramble{});
      thrust::inclusive_scan(policy, out, out + count, out);
    } else {
      // thrust::reduce would wait for the stream to return its sum, which no graph can capture. The
      // CUB call beneath it leaves the sum on the device.
      const cudaError_t result =
          cub::DeviceReduce::Sum(scratch, scratch_bytes, in, out, count, stream);
      if (result != cudaSuccess) return cudaGetErrorString(result);
    }
    return nullptr;
  } catch (const std::exception& failure) {
    error = failure.what();
    return error.c_str();
  }
}
