#include "packer/elastic.hpp"

#include <algorithm>

#include "profiler/scaling/geometry.hpp"

namespace infill {
namespace {

constexpr std::uint32_t warp = 32;
// Times within this factor of each other count as the same.
constexpr float same_time = 1.02F;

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

// Returns whether the sweep tried blocks of half the size, and found them as fast for as many
// threads. They are slower where a block's threads divide some work, such as loading a tile.
bool halves_for_free(const KernelProfile& kernel, const GpuSpec& gpu) {
  if (!kernel.elastic) return false;
  const GeometryPoint& whole = kernel.elastic->points.back();
  bool was_tried = false;
  for (const GeometryPoint& point : kernel.elastic->points) {
    if (2 * point.threads != whole.threads) continue;
    was_tried = true;
    const double expected =
        slowdown_at(*kernel.elastic, kernel.footprint, point.total_threads(), gpu);
    if (point.duration > same_time * expected * whole.duration) return false;
  }
  return was_tried;
}

// Returns the kernel's time with `threads` of the `all` that its natural launch keeps resident.
double slowdown_with(const KernelProfile* kernel, std::int64_t threads, std::int64_t all,
                     const GpuSpec& gpu) {
  if (kernel != nullptr && kernel->elastic)
    return slowdown_at(*kernel->elastic, kernel->footprint, threads, gpu);
  const double part = static_cast<double>(threads) / static_cast<double>(all);
  if (kernel == nullptr || kernel->total == Duration{}) return 1 / part;
  // A part of its threads is taken to be worth the same part of the SMs that it has blocks on.
  const auto spread =
      static_cast<double>(std::min<std::int64_t>(kernel->footprint.grid.count(), gpu.sms));
  const int sms = std::max(1, static_cast<int>(part * spread));
  return kernel->scaling.at(sms) / kernel->scaling.points.back().duration;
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
  for (std::uint32_t threads = std::min(shape.max_threads, grant.threads); threads >= warp;
       threads = threads / (2 * warp) * warp) {
    const Footprint natural = with_block(shape, threads, max_grid);
    const int blocks = blocks_in(room, natural, gpu);
    if (blocks == 0) continue;
    return room >= 1 ? natural : with_block(shape, threads, std::int64_t{blocks} * sms);
  }
  // Even one warp exceeds `room` of an SM, so launch one warp on that fraction of the SMs instead.
  return with_block(shape, warp, std::max(1, static_cast<int>(room * static_cast<float>(sms))));
}

Sizes sizes_of(const ElasticShape& shape, const KernelProfile* kernel, const GpuSpec& gpu) {
  const Footprint natural = elastic_footprint(shape, {}, gpu.sms, gpu);
  const std::int64_t all = resident_threads(natural, gpu);
  const auto block = static_cast<std::uint32_t>(natural.block.count());
  const bool halves = kernel != nullptr && block % (2 * warp) == 0 && halves_for_free(*kernel, gpu);
  const bool is_small = natural.grid.count() <= gpu.sms;
  Sizes sizes;
  const auto is_complete = [&] {
    return sizes.count > 0 && sizes.list[sizes.count - 1].slowdown <= same_time;
  };
  const auto add = [&](Grant grant, const Footprint& launch, double slowdown) {
    const Demand demand = kernel_demand(launch, {}, gpu);
    sizes.list.at(sizes.count++) = {grant, std::max(1.0F, static_cast<float>(slowdown)),
                                    demand.spread, demand.held};
  };

  // The rooms are a 64th, a 32nd, and then each 16th of an SM.
  std::int64_t threads = 0;
  for (int parts = 1; parts < 64 && !is_complete(); parts += std::min(parts, 4)) {
    Grant grant{static_cast<float>(parts) / 64};
    const auto threads_of = [&](Grant tried) {
      return resident_threads(elastic_footprint(shape, tried, gpu.sms, gpu), gpu);
    };
    const Grant half{grant.room, block / 2};
    const std::int64_t gain = threads_of(half) - threads_of(grant);
    // Half blocks spread a small grid over more SMs, and fill more of a room. But they land less
    // evenly, which a large kernel can bear only if it has several on each SM.
    const bool takes_half = halves && (is_small ? gain >= 0 : gain > 0 && grant.room >= 0.375F);
    if (takes_half) grant = half;
    if (threads_of(grant) <= threads || (threads_of(grant) >= shape.items && !takes_half)) continue;
    threads = threads_of(grant);
    add(grant, elastic_footprint(shape, grant, gpu.sms, gpu),
        slowdown_with(kernel, threads, all, gpu));
  }
  // A natural launch of several waves is no size to share at, since it holds up all other kernels.
  if (sizes.count == 0 || (!is_complete() && all >= shape.items)) add({}, natural, 1);
  while (sizes.needed + 1 < sizes.count &&
         sizes.list[sizes.needed].slowdown > ScalingCurve::tolerance)
    ++sizes.needed;
  return sizes;
}

}  // namespace infill
