#include "runtime/cuda/handles.hpp"

#include <algorithm>
#include <array>

#include "profiler/kernel_name.hpp"

namespace infill {
namespace {

// Holds a CUlaunchConfig together with the attributes that it points to.
class LaunchConfig {
 public:
  LaunchConfig(const Geometry& geometry, CUstream stream) {
    const auto& [grid, block, shared, cluster, cooperative] = geometry;
    config_ = {grid.x,
               grid.y,
               grid.z,
               block.x,
               block.y,
               block.z,
               static_cast<unsigned>(shared),
               stream,
               attributes_.data(),
               0};
    if (cluster != Dim3{}) {
      add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {cluster.x, cluster.y, cluster.z};
    }
    if (cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  }
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  [[nodiscard]] const CUlaunchConfig* get() const noexcept { return &config_; }

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id) {
    CUlaunchAttribute& attribute = attributes_.at(config_.numAttrs++);
    attribute.id = id;
    return attribute.value;
  }

  std::array<CUlaunchAttribute, 2> attributes_{};
  CUlaunchConfig config_{};
};

}  // namespace

PriorityRange priority_range() {
  PriorityRange range;
  INFILL_CU(cuCtxGetStreamPriorityRange, &range.least, &range.greatest);
  return range;
}

OwnedStream make_stream(int cuda_priority) {
  CUstream stream = nullptr;
  INFILL_CU(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, cuda_priority);
  return OwnedStream(stream);
}

OwnedEvent make_event() {
  CUevent event = nullptr;
  INFILL_CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return OwnedEvent(event);
}

OwnedModule load_module(const void* image) {
  if (driver().version / 1000 < CUDA_VERSION / 1000) {
    throw NoGpuError(
        "infill's own kernels were built with CUDA 13, and the NVIDIA driver supports " +
        cuda_version_text(driver().version) +
        ". Install driver 580 or later to run them. The library, the Python package and `infill "
        "record` work without them");
  }
  CUmodule module = nullptr;
  INFILL_CU(cuModuleLoadData, &module, image);
  return OwnedModule(module);
}

CUfunction get_function(const OwnedModule& module, const char* name) {
  CUfunction function = nullptr;
  INFILL_CU(cuModuleGetFunction, &function, module.get(), name);
  return function;
}

int function_attribute(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  INFILL_CU(cuFuncGetAttribute, &value, attribute, function);
  return value;
}

std::string function_name(CUfunction function) {
  const char* name = nullptr;
  INFILL_CU(cuFuncGetName, &name, function);
  return demangle(name);
}

Dim3 required_cluster(CUfunction function, const GpuSpec& gpu) {
  if (gpu.capability.major < 9) return {};
  const auto side = [&](CUfunction_attribute attribute) {
    return static_cast<std::uint32_t>(std::max(1, function_attribute(function, attribute)));
  };
  return {side(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
          side(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
          side(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
}

bool clusters_fit_lane(CUfunction function, const Geometry& geometry, std::int64_t cluster_blocks,
                       CUstream whole, CUstream lane) {
  const auto most_on = [&](CUstream stream) -> std::optional<std::int64_t> {
    int clusters = 0;
    const CUresult result = driver().cuOccupancyMaxActiveClusters(
        &clusters, function, LaunchConfig(geometry, stream).get());
    return result == CUDA_SUCCESS ? std::optional(clusters) : std::nullopt;
  };
  if (cluster_blocks == 1) return true;
  const std::int64_t clusters = geometry.grid.count() / cluster_blocks;
  const bool was_resident = clusters <= most_on(whole).value_or(clusters);
  return most_on(lane).value_or(0) >= (was_resident ? clusters : 1);
}

Footprint footprint_of(CUfunction function, const Geometry& geometry) {
  return {.grid = geometry.grid,
          .block = geometry.block,
          .registers = function_attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
          .shared_bytes = function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) +
                          std::min(geometry.dynamic_shared, GiB),
          .cluster = geometry.cluster};
}

OwnedMemory allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  INFILL_CU(cuMemAlloc, &address, bytes);
  return OwnedMemory(address);
}

void launch_kernel(CUfunction function, const Geometry& geometry, CUstream stream, void** arguments,
                   void** extra) {
  INFILL_CU(cuLaunchKernelEx, LaunchConfig(geometry, stream).get(), function, arguments, extra);
}

void launch_kernel(const KernelLaunch& kernel, const Geometry& geometry, CUstream stream) {
  std::array<void*, 64> few;
  std::vector<void*> many;
  std::size_t count = 0;
  kernel.for_each_argument([&](auto /*argument*/) { ++count; });
  if (count > few.size()) many.resize(count);
  void** const arguments = many.empty() ? few.data() : many.data();
  kernel.for_each_argument([next = arguments](std::span<const std::byte> argument) mutable {
    *next++ = const_cast<std::byte*>(argument.data());  // The driver only reads.
  });
  launch_kernel(kernel.function(), geometry, stream, count == 0 ? nullptr : arguments, nullptr);
}

}  // namespace infill
