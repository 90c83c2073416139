#include "profiler/occupancy.hpp"

#include <algorithm>
#include <limits>

#include "profiler/cards/gpu_table.hpp"

namespace infill {
namespace {

constexpr int unlimited = std::numeric_limits<int>::max();

constexpr int round_up(int value, int step) { return ceil_div(value, step) * step; }

int warps_of(const Footprint& footprint) {
  return ceil_div(static_cast<int>(footprint.block.count()), warp_size);
}

int registers_per_warp(const Footprint& footprint) {
  return round_up(footprint.registers * warp_size, 256);
}

// Returns the shared memory that the system reserves in each block.
Bytes reserved_shared(const GpuSpec& gpu) { return gpu.capability.major >= 8 ? KiB : 0; }

// Returns how many blocks an SM has registers for. The register file is divided among the SM's
// schedulers, and all of a warp's registers are in one part.
int blocks_by_registers(const Footprint& footprint, const GpuSpec& gpu) {
  const int per_warp = registers_per_warp(footprint);
  if (per_warp == 0) return unlimited;
  const int warps = warps_of(footprint);
  // The hardware's launch check assumes four parts, even on compute capability 6.0, which has two.
  if (per_warp * round_up(warps, 4) > architecture(gpu.capability).registers_per_block) return 0;
  const int parts = gpu.capability == ComputeCapability{6, 0} ? 2 : 4;
  return registers_per_sm / parts / per_warp * parts / warps;
}

int blocks_by_shared_memory(const Footprint& footprint, const GpuSpec& gpu) {
  if (footprint.shared_bytes > max_shared_per_block(gpu)) return 0;
  const int cost = block_cost(footprint, gpu).back();
  return cost == 0 ? unlimited : static_cast<int>(gpu.shared_per_sm) / cost;
}

}  // namespace

const char* to_string(SmResource resource) noexcept {
  switch (resource) {
    case SmResource::threads: return "threads";
    case SmResource::blocks: return "blocks";
    case SmResource::registers: return "registers";
    case SmResource::shared_memory: break;
  }
  return "shared_memory";
}

SmResources sm_capacity(const GpuSpec& gpu) noexcept {
  return {gpu.threads_per_sm, gpu.blocks_per_sm, registers_per_sm,
          static_cast<int>(gpu.shared_per_sm)};
}

SmResources block_cost(const Footprint& footprint, const GpuSpec& gpu) noexcept {
  const int warps = warps_of(footprint);
  const int shared = static_cast<int>(footprint.shared_bytes + reserved_shared(gpu));
  return {warps * warp_size, 1, warps * registers_per_warp(footprint),
          round_up(shared, gpu.capability.major >= 8 ? 128 : 256)};
}

Bytes max_shared_per_block(const GpuSpec& gpu) noexcept {
  return gpu.capability.major < 7 ? 48 * KiB : gpu.shared_per_sm - reserved_shared(gpu);
}

bool is_plausible(const Footprint& footprint) noexcept {
  const auto within = [](Dim3 dim, std::uint32_t max_x, std::uint32_t max_yz) {
    return std::min({dim.x, dim.y, dim.z}) >= 1 && dim.x <= max_x &&
           std::max(dim.y, dim.z) <= max_yz;
  };
  return within(footprint.grid, unlimited, 65535) && within(footprint.block, 1024, 1024) &&
         within(footprint.cluster, 1024, 1024) &&
         footprint.block.count() <= max_threads_per_block && footprint.registers >= 0 &&
         footprint.registers <= 255 && footprint.shared_bytes >= 0 &&
         footprint.shared_bytes <= 16 * MiB;
}

Occupancy occupancy(const Footprint& footprint, const GpuSpec& gpu) noexcept {
  if (!is_plausible(footprint)) {
    if (footprint.registers > 255) return {.limited_by = SmResource::registers};
    if (footprint.shared_bytes > gpu.shared_per_sm)
      return {.limited_by = SmResource::shared_memory};
    return {};
  }
  const SmResources limits = {gpu.threads_per_sm / warp_size / warps_of(footprint),
                              gpu.blocks_per_sm, blocks_by_registers(footprint, gpu),
                              blocks_by_shared_memory(footprint, gpu)};
  const auto* const least = std::ranges::min_element(limits);
  return {*least, static_cast<SmResource>(least - limits.begin())};
}

}  // namespace infill
