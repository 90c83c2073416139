#pragma once

#include <infill/workload.hpp>

#include "kernels/check/data.hpp"
#include "kernels/launch/device_code.hpp"
#include "kernels/libraries/thrust_plugin.hpp"

// This header is all that a file in workloads/ includes. A file NAME.hpp there defines
// `NAME::build` and `NAME::sizes`, and the build then finds it as `builtin:NAME`.
//
// A built-in kernel is a struct that holds its arguments, and whose `run` is the code of one block.
// nvcc compiles `run` with a `DeviceBlock`, and the host's compiler with a `HostBlock`, so tests
// can check its arithmetic without a GPU. An elastic one must give the same bits with any grid, any
// block of whole warps, and any division of its `items()` among several launches.

// A file that includes the workloads may first define this macro, to do something for each kernel.
#ifndef INFILL_FOR_EACH_KERNEL
#define INFILL_FOR_EACH_KERNEL(name, Kernel)
#endif

/// Declares a built-in kernel, with the name of its entry point.
#define INFILL_KERNEL(name, Kernel)                              \
  constexpr const char* name_of(const Kernel&) { return #name; } \
  INFILL_FOR_EACH_KERNEL(name, Kernel)

namespace infill::kernels {

// Assumed cycles for a load from DRAM and from L2, and the instructions that a load or store is
// worth: an SM has a quarter as many load/store units as FP32 lanes.
inline constexpr double dram_cycles = 700;
inline constexpr double l2_cycles = 300;
inline constexpr double access = 4;

/// A `Builder` adds what the built-in workloads need to a `WorkloadBuilder`. They call no CUDA
/// themselves, so that `predict` has them without a toolkit.
class Builder : public WorkloadBuilder {
 public:
  /// Appends a launch whose blocks infill chooses, with up to `max_threads` in each.
  template <class Kernel>
  void elastic(const Kernel& kernel, const Estimate& estimate,
               std::uint32_t max_threads = block_threads) {
    launch(KernelLaunch::elastic(function(name_of(kernel)), {kernel.items(), max_threads}, kernel,
                                 ItemRange{0, kernel.items()}),
           completed(kernel, estimate));
  }

  /// Appends a launch with one thread for each item, in blocks of `block_threads`.
  template <class Kernel>
  void fixed(const Kernel& kernel, const Estimate& estimate) {
    const Geometry geometry{{static_cast<unsigned>(kernel.items()) / block_threads},
                            {block_threads}};
    launch(KernelLaunch(function(name_of(kernel)), geometry, kernel, ItemRange{0, kernel.items()}),
           completed(kernel, estimate));
  }

  /// Returns a call of Thrust, for `call`.
  [[nodiscard]] virtual std::function<void(Stream)> thrust(ThrustAlgorithm /*algorithm*/,
                                                           std::uint32_t* /*out*/,
                                                           const std::uint32_t* /*in*/,
                                                           int /*count*/) {
    return {};
  }

  /// Returns a call of cuBLAS, for `call`. See `Gemm::multiply`.
  [[nodiscard]] virtual std::function<void(Stream)> product(float* /*out*/, const float* /*square*/,
                                                            const float* /*in*/, int /*width*/,
                                                            int /*batch*/) {
    return {};
  }

 protected:
  [[nodiscard]] virtual Function function(const char* /*name*/) { return nullptr; }

 private:
  template <class Kernel>
  static Estimate completed(const Kernel& kernel, Estimate estimate) {
    using Shared = typename Kernel::Shared;
    estimate.name = name_of(kernel);
    estimate.shared_bytes = std::is_empty_v<Shared> ? 0 : Bytes{sizeof(Shared)};
    return estimate;
  }
};

}  // namespace infill::kernels
