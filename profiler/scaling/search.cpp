#include "profiler/scaling/search.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/scaling/geometry.hpp"

namespace infill {

GeometryCurve sweep_geometry(const Footprint& natural, const GpuSpec& gpu,
                             const std::function<Micros(const Footprint&)>& time) {
  GeometryPoint best{natural.grid.count(), static_cast<int>(natural.block.count()), time(natural)};
  GeometryCurve curve{.points = {best}};
  const Micros limit = ScalingCurve::tolerance * best.duration;
  const auto suffices = [&](std::int64_t blocks, int threads) {
    const GeometryPoint point = {blocks, threads, time(at_geometry(natural, {blocks, threads}))};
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

  // A kernel that needs every block that the card holds may still not need the whole last wave. The
  // fewest blocks that take the same number of rounds are as fast.
  if (const std::int64_t all = natural.grid.count();
      !grids.empty() && best.blocks == grids.back() && best.blocks < all) {
    const std::int64_t fewest = ceil_div(all, ceil_div(all, best.blocks));
    if (fewest < best.blocks && best.blocks >= gpu.sms) suffices(fewest, best.threads);
  }

  // Next halve the block size, with the same number of blocks or with 1.5 times as many.
  while (best.threads % (2 * warp_size) == 0 &&
         (suffices(best.blocks, best.threads / 2) ||
          (best.blocks > 1 && suffices(3 * best.blocks / 2, best.threads / 2)))) {
  }
  std::ranges::stable_sort(curve.points, {}, &GeometryPoint::total_threads);
  return curve;
}

std::vector<GeometryPoint> sweep_every_geometry(
    const Footprint& natural, const GpuSpec& gpu,
    const std::function<Micros(const Footprint&)>& time) {
  constexpr double plainly_slower = 1.25;
  const GeometryPoint whole{natural.grid.count(), static_cast<int>(natural.block.count()),
                            time(natural)};
  std::vector<GeometryPoint> points;
  for (int threads = whole.threads; threads >= warp_size; threads -= warp_size) {
    const std::int64_t wave =
        std::int64_t{occupancy(at_geometry(natural, {1, threads}), gpu).blocks_per_sm} * gpu.sms;
    std::set<std::int64_t, std::greater<>> grids = {1, 2, 4};
    for (std::int64_t blocks = gpu.sms; blocks <= wave; blocks += gpu.sms) grids.insert(blocks);
    for (int parts = 1; parts < 16; ++parts) grids.insert(std::max(1, gpu.sms * parts / 16));
    // A small kernel is fastest where every thread gets the same number of items.
    for (int each = 2; each <= 4; ++each)
      grids.insert(ceil_div<std::int64_t>(whole.total_threads(), std::int64_t{each} * threads));
    grids.insert((whole.total_threads() - 1) / threads);
    for (const std::int64_t blocks : grids) {
      if (blocks < 1 || blocks > wave || blocks * threads >= whole.total_threads()) continue;
      points.push_back({blocks, threads, time(at_geometry(natural, {blocks, threads}))});
      if (points.back().duration > plainly_slower * whole.duration) break;
    }
  }
  std::ranges::stable_sort(points, {}, &GeometryPoint::total_threads);
  points.push_back(whole);
  return points;
}

ScalingCurve sweep_sms(ScalingPoint whole, int group,
                       const std::function<std::optional<ScalingPoint>(int)>& run) {
  ScalingCurve curve{.source = Source::measured, .points = {whole}};
  const auto is_too_slow = [&](int groups) {
    const std::optional<ScalingPoint> tried = run(groups * group);
    if (!tried) return true;
    const ScalingPoint point = *tried;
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

}  // namespace infill
