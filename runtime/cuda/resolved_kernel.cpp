#include "runtime/cuda/resolved_kernel.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "profiler/kernel_name.hpp"
#include "runtime/cuda/handles.hpp"

namespace infill {
namespace {

ElasticShape elastic_shape(Function function, const Extent& extent, const std::string& name) {
  const auto& [items, max_threads, shared_per_thread] = extent;
  const Bytes max_shared =
      function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (items < 1 || max_threads < 32 || max_threads % 32 != 0 || shared_per_thread < 0 ||
      shared_per_thread > max_shared / 32) {
    throw InputError(fmt::format(
        "elastic kernel {} needs at least 1 item, a multiple of 32 for max_threads, and at most {} "
        "bytes of shared memory for each thread. Correct its extent",
        short_name(name), max_shared / 32));
  }
  const Bytes threads =
      std::min({Bytes{max_threads}, max_shared / std::max<Bytes>(1, shared_per_thread),
                Bytes{function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)}});
  const Footprint fixed = footprint_of(function, {});
  return {items, static_cast<std::uint32_t>(threads / 32 * 32), fixed.registers, fixed.shared_bytes,
          shared_per_thread};
}

bool is_whole_clusters(const Dim3& grid, const Dim3& cluster) {
  return cluster.count() > 0 && grid.x % cluster.x == 0 && grid.y % cluster.y == 0 &&
         grid.z % cluster.z == 0;
}

}  // namespace

void ResolvedKernel::enqueue(const Footprint& size, Stream stream) const {
  if (!elastic) return launch_kernel(launch, stream);
  launch_kernel(launch, {size.grid, size.block, size.block.count() * elastic->shared_per_thread},
                stream);
}

std::pair<Footprint, std::optional<ElasticShape>> checked_shape(const KernelLaunch& kernel,
                                                                const FunctionInfo& info,
                                                                const GpuSpec& gpu) {
  const Geometry& geometry = kernel.geometry();
  std::optional<ElasticShape> elastic;
  if (const auto& extent = kernel.extent()) {
    elastic = elastic_shape(kernel.function(), *extent, info.name);
  }
  Footprint footprint = elastic ? elastic_footprint(*elastic, {}, gpu.sms, gpu)
                                : footprint_of(kernel.function(), geometry);
  if (footprint.cluster == Dim3{}) footprint.cluster = info.cluster;

  const std::int64_t wave = std::int64_t{occupancy(footprint, gpu).blocks_per_sm} * gpu.sms;
  if (geometry.dynamic_shared < 0 || wave == 0 ||
      !is_whole_clusters(footprint.grid, footprint.cluster) ||
      (elastic && footprint.cluster != Dim3{}) ||
      (geometry.cooperative && footprint.grid.count() > wave)) {
    throw InputError(fmt::format(
        "{}kernel {} cannot launch on {} with {} blocks of {} threads, {} registers each, {} bytes "
        "of shared memory and {} blocks to a cluster. Correct its geometry",
        geometry.cooperative ? "cooperative " : "", short_name(info.name), gpu.name,
        footprint.grid.count(), footprint.block.count(), footprint.registers,
        footprint.shared_bytes, footprint.cluster.count()));
  }
  return {footprint, elastic};
}

ResolvedKernel resolve(FunctionTable& functions, KernelLaunch kernel, const GpuSpec& gpu) {
  const FunctionInfo& info = functions.prepare(kernel, gpu);
  const auto [footprint, elastic] = checked_shape(kernel, info, gpu);
  const bool takes_item_range = !FunctionTable::range_argument(kernel, info).empty();
  return {std::move(kernel), {info.name, footprint}, elastic, takes_item_range};
}

}  // namespace infill
