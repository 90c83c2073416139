#include "packer/elastic.hpp"

#include <algorithm>

namespace infill {
namespace {

constexpr std::uint32_t warp = 32;

Footprint with_block(const ElasticShape& shape, std::uint32_t threads, std::int64_t max_blocks) {
  const auto blocks = std::min(ceil_div<std::int64_t>(shape.items, threads), max_blocks);
  return {.grid = {static_cast<std::uint32_t>(blocks)},
          .block = {threads},
          .registers = shape.registers,
          .shared_bytes = shape.shared_per_block + (threads * shape.shared_per_thread)};
}

// Returns how many blocks of this footprint fit in the fraction `room` of one SM.
int blocks_in(float room, const Footprint& footprint, const GpuSpec& gpu) {
  const SmResources cost = block_cost(footprint, gpu);
  const SmResources capacity = sm_capacity(gpu);
  int blocks = occupancy(footprint, gpu).blocks_per_sm;
  for (std::size_t r = 0; r < sm_resource_count; ++r) {
    if (cost[r] == 0) continue;
    blocks = std::min(blocks, static_cast<int>(room * static_cast<float>(capacity[r])) / cost[r]);
  }
  return blocks;
}

}  // namespace

Footprint elastic_footprint(const ElasticShape& shape, float room, int sms,
                            const GpuSpec& gpu) noexcept {
  constexpr std::int64_t max_grid = std::numeric_limits<std::int32_t>::max();
  for (std::uint32_t threads = shape.max_threads; threads >= warp;
       threads = threads / (2 * warp) * warp) {
    const Footprint natural = with_block(shape, threads, max_grid);
    const int blocks = blocks_in(room, natural, gpu);
    if (blocks == 0) continue;
    return room >= 1 ? natural : with_block(shape, threads, std::int64_t{blocks} * sms);
  }
  // Even one warp exceeds `room` of an SM, so launch one warp on that fraction of the SMs instead.
  return with_block(shape, warp, std::max(1, static_cast<int>(room * static_cast<float>(sms))));
}

float needed_room(const KernelProfile& kernel, const GpuSpec& gpu) noexcept {
  if (!kernel.elastic) {
    return static_cast<float>(kernel.scaling.needed().sms) / static_cast<float>(gpu.sms);
  }
  const GeometryPoint needed = kernel.elastic->needed();
  Footprint smallest = kernel.footprint;
  smallest.grid = {static_cast<std::uint32_t>(needed.blocks)};
  smallest.block = {static_cast<std::uint32_t>(needed.threads)};
  return std::ranges::max(kernel_demand(smallest, {}, gpu).held);
}

}  // namespace infill
