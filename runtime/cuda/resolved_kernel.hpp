#pragma once

#include "packer/elastic.hpp"
#include "profiler/recording.hpp"
#include "runtime/cuda/function_table.hpp"

// Everything in this file needs a current context, and may throw `CudaError`.

namespace infill {

/// A `ResolvedKernel` is a launch that has been checked against the driver, and whose footprint is
/// known.
struct ResolvedKernel {
  KernelLaunch launch;
  KernelKey key;  ///< The kernel's name, and the footprint of its natural launch.
  std::optional<ElasticShape> elastic{};
  bool takes_item_range = false;

  /// Launches the kernel directly. An elastic kernel takes its grid and block from `size`.
  void enqueue(const Footprint& size, Stream stream) const;
};

/// Returns the footprint of the launch, which for an elastic kernel is that of its natural launch,
/// and the shape of an elastic one.
/// @throws InputError if the kernel cannot launch that way.
[[nodiscard]] std::pair<Footprint, std::optional<ElasticShape>> checked_shape(
    const KernelLaunch& kernel, const FunctionInfo& info, const GpuSpec& gpu);

/// Loads and checks the kernel.
/// @throws InputError
[[nodiscard]] ResolvedKernel resolve(FunctionTable& functions, KernelLaunch kernel,
                                     const GpuSpec& gpu);

}  // namespace infill
