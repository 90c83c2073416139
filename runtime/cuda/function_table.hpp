#pragma once

#include <map>
#include <string>
#include <vector>

#include <infill/gpu.hpp>
#include <infill/kernel_launch.hpp>

#include "runtime/dispatch/parameter_types.hpp"

namespace infill {

/// What the driver says of one kernel.
struct FunctionInfo {
  std::string name;
  Dim3 cluster;  ///< The cluster shape that was compiled into the kernel.
  std::vector<std::size_t> parameter_sizes{};
  /// The parameters' types, or none if the kernel's name does not show them.
  std::vector<ParameterType> parameter_types{};
};

/// Loads the kernels that one tenant launches, and checks launches against them. One thread at a
/// time may use it, while the context is current.
class FunctionTable {
 public:
  /// Loads the launch's kernel if it is new, and checks the arguments. A launch that was made from
  /// a
  /// `__global__` function gets its `function` here.
  /// @throws InputError, CudaError
  const FunctionInfo& prepare(KernelLaunch& launch, const GpuSpec& gpu);

  /// Returns the bytes of an elastic launch's `ItemRange` argument, or no bytes if it has none.
  /// @throws InputError if it has several.
  [[nodiscard]] static std::span<std::byte> range_argument(KernelLaunch& launch,
                                                           const FunctionInfo& info);

 private:
  [[nodiscard]] Function function_of_symbol(const KernelLaunch& launch);
  [[nodiscard]] const FunctionInfo& inspect(Function function, const GpuSpec& gpu);
  static void check_sizes(const KernelLaunch& launch, const FunctionInfo& info);
  static void check_types(const KernelLaunch& launch, const FunctionInfo& info);

  std::map<const void*, Function> symbols_;
  std::map<Function, FunctionInfo> functions_;
};

}  // namespace infill
