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

ElasticShape elastic_shape_of(const Footprint& natural) noexcept {
  return {natural.grid.count() * natural.block.count(),
          static_cast<std::uint32_t>(natural.block.count()), natural.registers,
          natural.shared_bytes};
}

Footprint elastic_footprint(const ElasticShape& shape, Grant grant, int sms,
                            const GpuSpec& gpu) noexcept {
  constexpr std::int64_t max_grid = std::numeric_limits<std::int32_t>::max();
  const float room = grant.room;
  const std::uint32_t most_threads = std::min(shape.max_threads, grant.threads);
  if (grant.blocks > 0) return with_block(shape, most_threads, grant.blocks);
  for (std::uint32_t threads = most_threads; threads >= warp;
       threads = threads / (2 * warp) * warp) {
    const Footprint natural = with_block(shape, threads, max_grid);
    const int blocks = blocks_in(room, natural, gpu);
    if (blocks == 0) continue;
    return room >= 1 ? natural : with_block(shape, threads, std::int64_t{blocks} * sms);
  }
  // Even one warp exceeds `room` of an SM, so launch one warp on that fraction of the SMs instead.
  return with_block(shape, warp, std::max(1, static_cast<int>(room * static_cast<float>(sms))));
}

}  // namespace infill
