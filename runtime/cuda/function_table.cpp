#include "runtime/cuda/function_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "profiler/kernel_name.hpp"
#include "runtime/cuda/handles.hpp"

namespace infill {

const FunctionInfo& FunctionTable::prepare(KernelLaunch& launch, const GpuSpec& gpu) {
  // The compiler has checked the arguments of a `__global__` function.
  if (launch.symbol_ != nullptr) return inspect(launch.function_ = function_of_symbol(launch), gpu);
  const FunctionInfo& info = inspect(launch.function_, gpu);
  check_sizes(launch, info);
  check_types(launch, info);
  return info;
}

// A launch from C gives no argument's type as a range, but the kernel's name may.
std::span<std::byte> FunctionTable::range_argument(KernelLaunch& launch, const FunctionInfo& info) {
  std::span<std::byte> found;
  if (!launch.extent()) return found;
  std::size_t index = 0;
  launch.for_each_record([&](std::span<const std::byte> bytes, ArgumentType type) {
    if (index < info.parameter_types.size()) type = info.parameter_types[index++].type;
    if (type.kind != ArgumentType::Kind::item_range || bytes.size() != sizeof(ItemRange)) return;
    if (!found.empty()) {
      throw InputError(fmt::format(
          "elastic kernel {} takes more than one ItemRange. Give the others another type",
          short_name(info.name)));
    }
    found = {const_cast<std::byte*>(bytes.data()), bytes.size()};
  });
  return found;
}

Function FunctionTable::function_of_symbol(const KernelLaunch& launch) {
  if (const auto known = symbols_.find(launch.symbol_); known != symbols_.end())
    return known->second;
  Function function = nullptr;
  // The runtime's error codes are the driver's, wherever both have one.
  if (const int error = launch.find_function_(&function, launch.symbol_); error != 0) {
    throw CudaError(error,
                    fmt::format("cudaGetFuncBySymbol failed with error {}. Give a __global__ "
                                "function that was compiled for this GPU",
                                error));
  }
  return symbols_[launch.symbol_] = function;
}

const FunctionInfo& FunctionTable::inspect(Function function, const GpuSpec& gpu) {
  if (const auto known = functions_.find(function); known != functions_.end()) return known->second;
  if (function == nullptr) throw InputError("the kernel's function is null");

  // Load the kernel now. A lazy load at its first launch could stall the dispatcher until the whole
  // GPU drained.
  INFILL_CU(cuFuncLoad, function);
  FunctionInfo info{function_name(function), required_cluster(function, gpu)};
  while (true) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const CUresult result =
        driver().cuFuncGetParamInfo(function, info.parameter_sizes.size(), &offset, &size);
    // Asking past the last parameter is the only way to count the parameters.
    if (result == CUDA_ERROR_INVALID_VALUE) break;
    check_cuda(result, "cuFuncGetParamInfo");
    info.parameter_sizes.push_back(size);
  }
  info.parameter_types = parameter_types(info.name);
  if (info.parameter_types.size() != info.parameter_sizes.size()) info.parameter_types.clear();
  return functions_[function] = std::move(info);
}

// The driver follows the kernel's own parameter list, and would read past the end of a shorter list
// of arguments.
void FunctionTable::check_sizes(const KernelLaunch& launch, const FunctionInfo& info) {
  const std::vector<std::size_t>& parameters = info.parameter_sizes;
  std::size_t count = 0;
  bool match = true;
  launch.for_each_argument([&](std::span<const std::byte> argument) {
    match &= count < parameters.size() && parameters[count] == argument.size();
    ++count;
  });
  if (match && count == parameters.size()) return;
  std::vector<std::size_t> sizes;
  launch.for_each_argument([&](auto argument) { sizes.push_back(argument.size()); });
  throw InputError(fmt::format(
      "kernel {} takes parameters of [{}] bytes, and was given arguments of [{}]. Give each "
      "argument its parameter's own type",
      short_name(info.name), fmt::join(parameters, ", "), fmt::join(sizes, ", ")));
}

void FunctionTable::check_types(const KernelLaunch& launch, const FunctionInfo& info) {
  if (info.parameter_types.empty()) return;
  std::size_t count = 0;
  launch.for_each_record([&](auto /*bytes*/, ArgumentType type) {
    const ParameterType& parameter = info.parameter_types[count++];
    if (suits(type, parameter.type)) return;
    throw InputError(fmt::format(
        "kernel {} takes `{}` as its parameter {}, and was given {}. Cast the argument or, in C++, "
        "give KernelLaunch the __global__ function itself",
        short_name(info.name), parameter.text, count, in_words(type)));
  });
}

}  // namespace infill
