#include "bench/study/kernel_sizes.hpp"

#include <algorithm>

#include "packer/infill/room_plan.hpp"
#include "profiler/scaling/geometry.hpp"

namespace infill {
namespace {

// A kernel that its grant slows by more than this factor saves nothing.
constexpr double too_slow = 1.1;

// Asks the policy's own planner for the kernel's launch beside a kernel of one idle warp.
Footprint granted_launch(const KernelProfile& kernel, const GpuSpec& gpu) {
  const ElasticShape shape = elastic_shape_of(kernel.footprint);
  const Sizes sizes = sizes_of(shape, &kernel, gpu);
  Demand demand = kernel_demand(kernel, {}, gpu);
  demand.sizes = &sizes;
  const Sizes one_warp = sizes_of({.items = 32, .max_threads = 32, .registers = 16}, nullptr, gpu);
  const Demand neighbour{.sm_load = 0, .sizes = &one_warp};

  RoomPlan plan(true);
  plan.restart(2);
  Grant grant;
  // Each launch improves the plan by a step, and no plan has more steps to take than there are
  // sizes.
  for (std::size_t launch = 0; launch < 2 * Sizes::most; ++launch) {
    std::ignore = plan.grant(1, 1, neighbour, kernel.mean(), 1, {});
    grant = plan.grant(0, 1, demand, kernel.mean(), 1, {}).grant;
  }
  return elastic_footprint(shape, grant, gpu.sms, gpu);
}

}  // namespace

std::optional<KernelSizes> kernel_sizes(const KernelProfile& kernel, const GpuSpec& gpu) {
  if (!kernel.elastic) return std::nullopt;
  KernelSizes sizes{.is_exhaustive = !kernel.elastic->exhaustive.empty()};
  const GeometryCurve best{.points = sizes.is_exhaustive ? kernel.elastic->exhaustive
                                                         : kernel.elastic->points};
  const auto on_card = [&](GeometryPoint point) {
    point.blocks = resident_threads(at_geometry(kernel.footprint, point), gpu) / point.threads;
    return point;
  };
  sizes.asked = best.points.back();
  sizes.resident = on_card(sizes.asked);
  sizes.needed = on_card(best.needed());

  const Footprint launch = granted_launch(kernel, gpu);
  sizes.granted = {launch.grid.count(), static_cast<int>(launch.block.count())};
  const auto tried = std::ranges::find_if(best.points, [&](const GeometryPoint& point) {
    return point.blocks == sizes.granted.blocks && point.threads == sizes.granted.threads;
  });
  sizes.slowdown = tried != best.points.end() && sizes.asked.duration > Micros{}
                       ? tried->duration / sizes.asked.duration
                       : slowdown_at(best, kernel.footprint, sizes.granted.total_threads(), gpu);
  sizes.granted.duration = sizes.slowdown * sizes.asked.duration;

  const std::int64_t wasted = sizes.resident.total_threads() - sizes.needed.total_threads();
  if (wasted <= 0) return sizes;
  const std::int64_t taken =
      sizes.resident.total_threads() - on_card(sizes.granted).total_threads();
  sizes.threads_saved_share =
      sizes.slowdown > too_slow
          ? 0
          : std::clamp(static_cast<double>(taken) / static_cast<double>(wasted), 0.0, 1.0);
  return sizes;
}

std::vector<const TenantSpec*> swept_tenants(const Scenario& scenario) {
  std::vector<const TenantSpec*> tenants = scenario.distinct_workloads();
  std::erase_if(tenants, [&](const TenantSpec* tenant) {
    return !scenario.sweep || tenant->role == TenantSpec::Role::other_size;
  });
  return tenants;
}

std::optional<Mean> threads_saved(const Scenario& scenario) {
  std::vector<double> shares;
  for (const TenantSpec* tenant : swept_tenants(scenario)) {
    for (const KernelProfile& kernel : tenant->profile->kernels) {
      const std::optional<KernelSizes> sizes = kernel_sizes(kernel, scenario.gpu);
      if (sizes && sizes->threads_saved_share) shares.push_back(*sizes->threads_saved_share);
    }
  }
  return mean_of(shares);
}

}  // namespace infill
