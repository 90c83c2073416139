#include "packer/demand.hpp"

#include <algorithm>
#include <utility>

namespace infill {
namespace {

constexpr float capacity_limit = 1.0001F;  // Fractions that add up to 1 may round to a little more.

// Returns whether two kernels can be resident at once: either they fit on separate SMs, or one SM
// has the resources for its portion of both.
bool can_coexist(const Demand& a, const Demand& b) {
  if (a.spread + b.spread <= capacity_limit) return true;
  float fullest = 0;
  for (std::size_t r = 0; r < sm_resource_count; ++r) {
    fullest = std::max(fullest, (a.held[r] * b.spread) + (b.held[r] * a.spread));
  }
  return fullest <= capacity_limit * a.spread * b.spread;
}

}  // namespace

Demand kernel_demand(const Footprint& footprint, Duration duration, const GpuSpec& gpu) noexcept {
  Demand demand{.duration = duration, .known = true};
  const std::int64_t blocks = footprint.grid.count();
  const std::int64_t room = std::max(1, occupancy(footprint, gpu).blocks_per_sm);
  const std::int64_t wave = room * gpu.sms;
  demand.waves = static_cast<float>(ceil_div(blocks, wave));
  demand.min_sms = blocks > wave ? 1 : static_cast<int>(ceil_div(blocks, room));
  if (blocks > wave) return demand;

  const float blocks_per_sm = static_cast<float>(blocks) / static_cast<float>(gpu.sms);
  const SmResources cost = block_cost(footprint, gpu);
  const SmResources capacity = sm_capacity(gpu);
  demand.sm_load = demand.spread = std::min(1.0F, blocks_per_sm);
  for (std::size_t r = 0; r < sm_resource_count; ++r) {
    demand.held[r] = blocks_per_sm * static_cast<float>(cost[r]) / static_cast<float>(capacity[r]);
  }
  return demand;
}

Demand kernel_demand(const KernelProfile& kernel, Duration duration, const GpuSpec& gpu) noexcept {
  Demand demand = kernel_demand(kernel.footprint, duration, gpu);
  demand.dram_load = static_cast<float>(kernel.dram_share);
  // The SM load is at most the least SM time (SMs times duration) at any point of the scaling
  // curve, as a fraction of the SM time on the whole device.
  const Micros whole = kernel.scaling.points.back().duration * gpu.sms;
  double load = kernel.counters.sm.value_or(1);
  for (const auto& [sms, time] : kernel.scaling.points) {
    if (whole > Micros{}) load = std::min(load, time * sms / whole);
  }
  demand.sm_load = std::min(demand.sm_load, static_cast<float>(load));
  return demand;
}

Demand idle_demand(Duration duration) noexcept {
  return {.duration = duration, .known = true, .spread = 0, .held = {}, .sm_load = 0, .min_sms = 0};
}

Demand mean_demand(std::span<const Demand> steps) noexcept {
  Demand mean = peak_demand(steps);
  if (!mean.known || mean.duration == Duration{}) return mean;
  const Micros total = mean.duration;
  mean = idle_demand(mean.duration);
  for (const Demand& step : steps) {
    const auto weight = static_cast<float>(step.duration / total);
    mean.spread += weight * step.spread;
    mean.sm_load += weight * step.sm_load;
    mean.dram_load += weight * step.dram_load;
    for (std::size_t r = 0; r < sm_resource_count; ++r) mean.held[r] += weight * step.held[r];
  }
  return mean;
}

Demand peak_demand(std::span<const Demand> steps) noexcept {
  Demand peak = idle_demand({});
  for (const Demand& step : steps) {
    peak.duration += step.duration;
    peak.known &= step.known;
    peak.waves = std::max(peak.waves, step.waves);
    peak.spread = std::max(peak.spread, step.spread);
    for (std::size_t r = 0; r < sm_resource_count; ++r) {
      peak.held[r] = std::max(peak.held[r], step.held[r]);
    }
  }
  return peak;
}

Duration total_time(std::span<const Demand> steps) noexcept {
  Duration total{};
  for (const Demand& step : steps) total += step.duration;
  return total;
}

std::span<const Demand> first_piece(std::span<const Demand> steps) noexcept {
  return {steps.begin(), std::ranges::find(steps, false, &Demand::joins_next) + 1};
}

bool may_narrow(std::span<const Demand> steps, int sms) noexcept {
  return sms > 0 &&
         std::ranges::all_of(steps, [&](const Demand& step) { return step.min_sms <= sms; });
}

std::span<const Demand> cut_segment(std::span<const Demand> steps, Duration length,
                                    int sms) noexcept {
  std::size_t count = 0;
  Duration total{};
  bool goes_alone = false;
  bool narrows = true;  // Whether the piece being scanned may run on the narrow lane.
  bool narrowed = true;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    total += steps[i].duration;
    goes_alone |= !steps[i].known || steps[i].is_elastic();
    narrows &= sms == 0 || steps[i].min_sms <= sms;
    if (count > 0 && (goes_alone || total > length)) break;
    if (steps[i].joins_next) continue;
    if (count > 0 && narrows != narrowed) break;
    narrowed = std::exchange(narrows, true);
    count = i + 1;
  }
  return steps.first(count);
}

Demand confined(Demand demand, float part) noexcept {
  const float slowdown = std::max(1.0F, demand.sm_load / part);
  demand.duration = std::chrono::round<Duration>(Micros(demand.duration) * slowdown);
  demand.sm_load /= slowdown;
  demand.dram_load /= slowdown;
  demand.spread = std::min(demand.spread, part);
  for (float& held : demand.held) held = std::min(held, part);
  return demand;
}

bool fits_beside(const Demand& candidate, std::span<const Demand> residents) noexcept {
  auto total = candidate.held;
  for (const Demand& resident : residents) {
    for (std::size_t r = 0; r < sm_resource_count; ++r) total[r] += resident.held[r];
  }
  return std::ranges::max(total) <= capacity_limit &&
         std::ranges::all_of(residents,
                             [&](const Demand& other) { return can_coexist(candidate, other); });
}

}  // namespace infill
