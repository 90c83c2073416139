#include "packer/sizes.hpp"

#include <algorithm>
#include <cmath>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/scaling/geometry.hpp"

namespace infill {
namespace {

// Times within this factor of each other count as the same.
constexpr float same_time = 1.02F;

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

// Returns the kernel's slowdown with `threads` of the `all` that its natural launch keeps resident.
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

// Returns the sweep's first point that is as fast as the natural launch with fewer than its `all`
// resident threads, if there is one.
std::optional<GeometryPoint> at_full_speed(const KernelProfile& kernel, std::int64_t all) {
  if (!kernel.elastic) return std::nullopt;
  const std::vector<GeometryPoint>& points = kernel.elastic->points;
  const auto found = std::ranges::find_if(points, [&](const GeometryPoint& point) {
    return point.total_threads() < all && point.threads % warp_size == 0 &&
           point.duration <= same_time * points.back().duration;
  });
  return found != points.end() ? std::optional(*found) : std::nullopt;
}

std::int64_t threads_under(const ElasticShape& shape, Grant grant, const GpuSpec& gpu) {
  return resident_threads(elastic_footprint(shape, grant, gpu.sms, gpu), gpu);
}

// Returns grants of ever more threads, in rooms of a 64th, a 32nd, and then each 16th of an SM.
std::vector<Grant> ladder(const ElasticShape& shape, bool may_halve, const GpuSpec& gpu) {
  const Footprint natural = elastic_footprint(shape, {}, gpu.sms, gpu);
  const bool is_small = natural.grid.count() <= gpu.sms;
  may_halve &= natural.block.x % (2 * warp_size) == 0;
  std::vector<Grant> grants;
  for (int parts = 1; parts < 64; parts += std::min(parts, 4)) {
    const Grant whole{static_cast<float>(parts) / 64};
    const Grant half{whole.room, natural.block.x / 2};
    const std::int64_t gain =
        may_halve ? threads_under(shape, half, gpu) - threads_under(shape, whole, gpu) : -1;
    // Half blocks spread a small grid over more SMs, and fill more of a room. But they land less
    // evenly, which a large kernel can bear only if it has several on each SM.
    const bool takes_half = is_small ? gain >= 0 : gain > 0 && whole.room >= 0.375F;
    const std::int64_t threads = threads_under(shape, takes_half ? half : whole, gpu);
    if (threads >= shape.items && !takes_half) continue;
    if (grants.empty() || threads > threads_under(shape, grants.back(), gpu))
      grants.push_back(takes_half ? half : whole);
  }
  return grants;
}

Sizes::Size size_of(const ElasticShape& shape, Grant grant, double slowdown, const GpuSpec& gpu) {
  const Footprint launch = elastic_footprint(shape, grant, gpu.sms, gpu);
  const Demand demand = kernel_demand(launch, {}, gpu);
  const std::int64_t blocks = launch.grid.count();
  return {
      grant,
      std::max(1.0F, static_cast<float>(slowdown)),
      1,
      demand.spread,
      static_cast<float>(blocks - (blocks % gpu.sms)) / static_cast<float>(blocks),
      demand.held,
      grant.threads < shape.max_threads && shape.items > std::int64_t{shape.max_threads} * gpu.sms};
}

}  // namespace

Sizes sizes_of(const ElasticShape& shape, const KernelProfile* kernel, const GpuSpec& gpu) {
  const Footprint natural = elastic_footprint(shape, {}, gpu.sms, gpu);
  const std::int64_t all = resident_threads(natural, gpu);
  Sizes sizes;
  std::int64_t threads = 0;  // Those of the last size.
  const auto is_complete = [&] {
    return sizes.count > 0 && sizes.list[sizes.count - 1].slowdown <= same_time;
  };
  for (const Grant& grant :
       ladder(shape, kernel != nullptr && halves_for_free(*kernel, gpu), gpu)) {
    if (is_complete()) break;
    threads = threads_under(shape, grant, gpu);
    sizes.list.at(sizes.count++) =
        size_of(shape, grant, slowdown_with(kernel, threads, all, gpu), gpu);
  }
  // A kernel that needs more than the last rung may still not need every block that the card holds.
  const std::optional<GeometryPoint> swept =
      kernel != nullptr ? at_full_speed(*kernel, all) : std::nullopt;
  if (swept && !is_complete() && swept->total_threads() > threads && all < shape.items) {
    Sizes::Size size = size_of(
        shape,
        {1, static_cast<std::uint32_t>(swept->threads), static_cast<std::int32_t>(swept->blocks)},
        1, gpu);
    size.grant.room =
        std::min(size.room(), std::nextafter(1.0F, 0.0F));  // 1 would mean no shrinking.
    sizes.list.at(sizes.count++) = size;
  }
  // Offer the natural launch only if it fits in one wave, or if there is nothing else. More waves
  // would hold up the other kernels.
  if (sizes.count == 0 || (!is_complete() && all >= shape.items))
    sizes.list.at(sizes.count++) = size_of(shape, {}, 1, gpu);
  while (sizes.needed + 1 < sizes.count &&
         sizes.list[sizes.needed].slowdown > ScalingCurve::tolerance)
    ++sizes.needed;
  return sizes;
}

}  // namespace infill
