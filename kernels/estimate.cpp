#include "kernels/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/scaling/search.hpp"

namespace infill::kernels {
namespace {

using namespace std::chrono_literals;

constexpr Micros shortest_kernel = 1.5us;  // This is the shortest in PyTorch's traces of an H100.
constexpr double lanes_per_sm = 128;

const GpuSpec& h100() {
  static const GpuSpec gpu = find_gpu("h100");
  return gpu;
}

Footprint natural_footprint(const KernelLaunch& kernel, const Estimate& estimate) {
  // CUPTI reports at least 16 registers.
  Footprint footprint{
      kernel.geometry().grid, kernel.geometry().block, std::max(estimate.registers, 16),
      estimate.shared_bytes + kernel.geometry().dynamic_shared, kernel.geometry().cluster};
  if (const std::optional<Extent>& extent = kernel.extent()) {
    const std::int64_t blocks =
        ceil_div<std::int64_t>(extent->items, std::max(extent->max_threads, 1U));
    footprint.grid = {static_cast<std::uint32_t>(std::clamp<std::int64_t>(blocks, 0, UINT32_MAX))};
    footprint.block = {extent->max_threads};
    footprint.shared_bytes += extent->max_threads * extent->shared_per_thread;
  }
  return footprint;
}

void check(const KernelKey& kernel, const Estimate& estimate, bool is_elastic) {
  const Footprint& footprint = kernel.footprint;
  if (!is_plausible(footprint) || (is_elastic && footprint.block.x % warp_size != 0) ||
      occupancy(footprint, h100()).blocks_per_sm == 0) {
    throw InputError(
        fmt::format("kernel {} cannot launch with {} blocks of {} threads, {} registers each and "
                    "{} bytes of shared memory. "
                    "Correct its geometry or its estimate. An elastic kernel needs at least 1 "
                    "item, and a multiple of 32 for max_threads",
                    printable(kernel.name), footprint.grid.count(), footprint.block.count(),
                    footprint.registers, footprint.shared_bytes));
  }
  for (const auto& [bytes, instructions, wait_cycles] : {estimate.per_item, estimate.per_block}) {
    for (const double count : {bytes, instructions, wait_cycles}) {
      if (!(count >= 0 && count <= 1e12))
        throw InputError(
            fmt::format("kernel {} has a count of {} in its estimate. Give one from 0 to 1e12",
                        printable(kernel.name), count));
    }
  }
}

// Returns a launch's times at the geometry of `footprint`. Fewer threads hide less latency. For an
// elastic kernel, the knee between the throughput and latency limits is rounded, as in the scaling
// model.
Times times_at(const KernelLaunch& kernel, const Estimate& estimate, const Footprint& footprint) {
  const GpuSpec& gpu = h100();
  const auto threads = static_cast<double>(footprint.block.count());
  const auto blocks = static_cast<double>(footprint.grid.count());
  const std::optional<Extent>& extent = kernel.extent();
  const double items = extent ? static_cast<double>(extent->items) : blocks * threads;
  const auto of_item = [&](double Cost::* count) {
    return (estimate.per_item.*count) + ((estimate.per_block.*count) / threads);
  };
  const double tiles = std::ceil(items / threads);
  const double resident =
      std::min<double>(blocks, occupancy(footprint, gpu).blocks_per_sm * gpu.sms);
  const double wait_cycles = std::ceil(tiles / resident) * of_item(&Cost::wait_cycles);
  Times times =
      times_of({items * of_item(&Cost::bytes), items * of_item(&Cost::instructions), wait_cycles});
  if (extent) {
    // This is the number of tiles that the busiest SM works through.
    const double on_fullest_sm = std::min(std::ceil(blocks / gpu.sms) * std::ceil(tiles / blocks),
                                          std::ceil(tiles / std::min<double>(blocks, gpu.sms)));
    const Micros busy = std::max(times.dram / gpu.sustained_dram_share,
                                 times.sms * on_fullest_sm * gpu.sms / tiles);
    times.total =
        shortest_kernel +
        Micros(std::cbrt(std::pow(busy.count(), 3) + std::pow(wait_cycles / gpu.clock_mhz, 3)));
  }
  if (times.total > 1h)
    throw InputError("a kernel's estimate comes to over an hour. Correct its counts");
  return times;
}

}  // namespace

Times times_of(const Cost& total) {
  const GpuSpec& gpu = h100();
  const Micros dram(total.bytes / (gpu.dram_gb_per_s * 1e3));
  const Micros sms(total.instructions / (gpu.sms * lanes_per_sm * gpu.clock_mhz));
  return {dram, sms,
          shortest_kernel + std::max({dram / gpu.sustained_dram_share, sms,
                                      Micros(total.wait_cycles / gpu.clock_mhz)})};
}

Profile profile_of_launches(std::span<const std::pair<KernelKey, Times>> launches) {
  std::vector<std::pair<KernelKey, Duration>> steps;
  for (const auto& [key, times] : launches)
    steps.emplace_back(key, std::chrono::round<Duration>(times.total));
  Profile profile = profile_of_request(steps, h100());
  profile.source = Source::estimated;
  profile.warnings = {"times are estimated from operation and byte counts, not recorded on a card"};
  std::vector<Times> sums(profile.kernels.size());
  for (std::size_t i = 0; i < launches.size(); ++i) {
    Times& sum = sums[profile.requests[0].steps[i].kernel];
    const Times& times = launches[i].second;
    sum = {sum.dram + times.dram, sum.sms + times.sms, sum.total + times.total};
  }
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const auto part = [&](Micros busy) { return std::round(100 * (busy / sums[i].total)) / 100; };
    profile.kernels[i].counters = {.dram = part(sums[i].dram), .sm = part(sums[i].sms)};
  }
  predict_curves(profile);
  return profile;
}

std::optional<Profile> estimate_profile(const Outline& outline, std::string_view default_name) {
  std::vector<std::pair<KernelKey, Times>> launches;
  std::vector<Estimate> estimates;
  std::map<std::pair<const void*, bool>, std::string>
      unnamed;  // By function, and whether it is elastic.
  for (const auto& [kernel, estimate] : outline.launches) {
    if (!estimate) return std::nullopt;
    std::string name = estimate->name;
    if (name.empty()) {
      const std::string next = unnamed.empty()
                                   ? std::string(default_name)
                                   : fmt::format("{}-{}", default_name, unnamed.size() + 1);
      name =
          unnamed.try_emplace({kernel.symbol(), kernel.extent().has_value()}, next).first->second;
    }
    const KernelKey key{name, natural_footprint(kernel, *estimate)};
    check(key, *estimate, kernel.extent().has_value());
    launches.emplace_back(key, times_at(kernel, *estimate, key.footprint));
    estimates.push_back(*estimate);
  }
  Profile profile = profile_of_launches(launches);
  const std::vector<Step>& steps = profile.requests[0].steps;
  for (std::size_t i = 0; i < steps.size() && outline.form == Outline::Form::kernels; ++i) {
    KernelProfile& kernel = profile.kernels[steps[i].kernel];
    if (kernel.elastic || !outline.launches[i].kernel.extent()) continue;
    const auto mean_time = [&](const Footprint& footprint) {
      Duration total{};
      for (std::size_t each = 0; each < steps.size(); ++each) {
        if (steps[each].kernel != steps[i].kernel) continue;
        total += std::chrono::round<Duration>(
            times_at(outline.launches[each].kernel, estimates[each], footprint).total);
      }
      return Micros(total) / static_cast<double>(kernel.launches);
    };
    kernel.takes_item_range = outline.launches[i].kernel.has_item_range();
    kernel.elastic = sweep_geometry(kernel.footprint, profile.gpu, mean_time);
    kernel.elastic->exhaustive = sweep_every_geometry(kernel.footprint, profile.gpu, mean_time);
  }
  predict_curves(profile);
  return profile;
}

}  // namespace infill::kernels
