#include "profiler/scaling/geometry.hpp"

#include <algorithm>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"

namespace infill {

Footprint at_geometry(Footprint natural, const GeometryPoint& point) noexcept {
  natural.grid = {static_cast<std::uint32_t>(point.blocks)};
  natural.block = {static_cast<std::uint32_t>(point.threads)};
  return natural;
}

std::int64_t resident_threads(const Footprint& launch, const GpuSpec& gpu) noexcept {
  const std::int64_t wave = std::int64_t{occupancy(launch, gpu).blocks_per_sm} * gpu.sms;
  return std::min(launch.grid.count(), wave) * launch.block.count();
}

double slowdown_at(const GeometryCurve& curve, const Footprint& natural, std::int64_t threads,
                   const GpuSpec& gpu) {
  const auto warps = [](std::int64_t count) {
    return static_cast<int>(std::max<std::int64_t>(1, count / warp_size));
  };
  const GeometryPoint& whole = curve.points.back();
  const std::int64_t all = resident_threads(natural, gpu);
  ScalingCurve by_warps;  // This curve is indexed by warps in place of SMs.
  for (const GeometryPoint& point : curve.points) {
    if (point.threads == whole.threads && point.total_threads() < all)
      by_warps.points.push_back({warps(point.total_threads()), point.duration});
  }
  by_warps.points.push_back({warps(all), whole.duration});
  return whole.duration > Micros{} ? by_warps.at(warps(threads)) / whole.duration : 1;
}

}  // namespace infill
