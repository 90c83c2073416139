#include "kernels/launch/sweep.hpp"

#include <algorithm>
#include <numeric>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"

namespace infill::kernels {

GeometryCurve sweep_geometry(const Footprint& natural, const GpuSpec& gpu,
                             const std::function<Micros(const Footprint&)>& time) {
  GeometryPoint best{natural.grid.count(), static_cast<int>(natural.block.count()), time(natural)};
  GeometryCurve curve{.points = {best}};
  const Micros limit = ScalingCurve::tolerance * best.duration;
  const auto suffices = [&](std::int64_t blocks, int threads) {
    Footprint launch = natural;
    launch.grid = {static_cast<std::uint32_t>(blocks)};
    launch.block = {static_cast<std::uint32_t>(threads)};
    const GeometryPoint point = {blocks, threads, time(launch)};
    curve.points.push_back(point);
    if (point.duration <= limit) best = point;
    return point.duration <= limit;
  };

  // First try fewer blocks, all resident at once: one on each of some SMs, or an equal number on
  // every SM.
  std::vector<std::int64_t> grids;
  for (std::int64_t blocks = 1; blocks < gpu.sms; blocks *= 2) grids.push_back(blocks);
  for (int each = 1; each <= occupancy(natural, gpu).blocks_per_sm; ++each) {
    grids.push_back(std::int64_t{each} * gpu.sms);
  }
  std::erase_if(grids, [&](std::int64_t blocks) { return blocks >= natural.grid.count(); });
  std::ignore = std::ranges::partition_point(
      grids, [&](std::int64_t blocks) { return !suffices(blocks, best.threads); });

  // Next halve the block size, with the same number of blocks or with 1.5 times as many.
  while (best.threads % (2 * warp_size) == 0 &&
         (suffices(best.blocks, best.threads / 2) ||
          (best.blocks > 1 && suffices(3 * best.blocks / 2, best.threads / 2)))) {
  }
  std::ranges::stable_sort(curve.points, {}, &GeometryPoint::total_threads);
  return curve;
}

ScalingCurve sweep_sms(ScalingPoint whole, int group, const std::function<ScalingPoint(int)>& run) {
  ScalingCurve curve{.source = Source::measured, .points = {whole}};
  const auto is_too_slow = [&](int groups) {
    const ScalingPoint point = run(groups * group);
    if (point.sms < whole.sms &&
        std::ranges::count(curve.points, point.sms, &ScalingPoint::sms) == 0) {
      curve.points.push_back(point);
    }
    return point.duration > ScalingCurve::tolerance * whole.duration;
  };
  // The narrowest lane fixes the curve's steep end.
  if (const int most = whole.sms / group; most > 1 && is_too_slow(1)) {
    std::vector<int> counts(static_cast<std::size_t>(most - 2));
    std::iota(counts.begin(), counts.end(), 2);
    std::ignore = std::ranges::partition_point(counts, is_too_slow);
  }
  std::ranges::sort(curve.points, {}, &ScalingPoint::sms);
  return curve;
}

}  // namespace infill::kernels
