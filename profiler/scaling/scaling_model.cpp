#include "profiler/scaling/scaling_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/scaling/kernel_kind.hpp"

namespace infill {
namespace {

// Returns a smooth maximum. It gives the roofline a rounded knee, near which each limit gets in the
// way of the other.
double soft_max(double a, double b) { return std::cbrt((a * a * a) + (b * b * b)); }
double soft_min(double a, double b) { return a * b > 0 ? a * b / soft_max(a, b) : 0; }
// Returns the value whose `soft_max` with `part` is 1.
double other_part(double part) { return std::cbrt(std::max(0.0, 1 - (part * part * part))); }

// Returns whether `sms` is in the series 1, 2, 3, 4, 6, 8, 12, 16, 24, ... A predicted curve has
// points at these counts, at the kernel's needed SMs and at the whole device.
bool is_sample_point(int sms) {
  const auto n = static_cast<unsigned>(sms);
  return std::has_single_bit(n) || (n % 3 == 0 && std::has_single_bit(n / 3));
}

}  // namespace

ScalingModel::ScalingModel(const KernelProfile& kernel, const GpuSpec& gpu,
                           const ScalingConstants& constants)
    : constants_(constants),
      clock_mhz_(gpu.clock_mhz),
      dram_gb_per_s_(gpu.dram_gb_per_s),
      blocks_(static_cast<double>(kernel.footprint.grid.count())),
      warps_(std::ceil(static_cast<double>(kernel.footprint.block.count()) / warp_size)),
      blocks_per_sm_(occupancy(kernel.footprint, gpu).blocks_per_sm),
      full_load_(sm_load(gpu.sms, blocks_per_sm_)),
      total_(kernel.mean()) {
  if (total_.count() <= 0) return;
  const KernelKind kind = kernel_kind(kernel.name);
  const bool matrix = kind.family == KernelKind::Family::matrix;
  const double bytes_per_us = gpu.dram_gb_per_s * 1e3;
  const double total = total_.count();

  // The floor shrinks for a short kernel, so that no part of the time is ever negative.
  const double floor =
      (matrix ? constants.matrix_floor_cycles : constants.floor_cycles) / clock_mhz_;
  floor_ = total_ * floor / (floor + total);
  const Micros body = total_ - floor_;

  if (matrix && !kernel.counters.dram) {
    // All the blocks of a wave store their tiles at the same moment, with no arithmetic to hide it.
    const double stores = blocks_ * kind.tile_elements * constants.tile_bytes_per_element;
    overlaps_ = false;
    dram_ = Micros(soft_min(stores / bytes_per_us, body.count()));
    sm_ = body - dram_;
    return;
  }

  const double per_cycle = kind.family == KernelKind::Family::streaming
                               ? constants.streaming_bytes_per_cycle
                               : constants.general_bytes_per_cycle;
  const double l2_time = static_cast<double>(gpu.l2) / bytes_per_us;
  const double cached = 1 + (constants.l2_gain * l2_time / (l2_time + total));
  // The knee is the number of SMs that saturate DRAM.
  const double knee = cached * bytes_per_us / (per_cycle * clock_mhz_);
  const double sm_over_dram = knee / std::min<double>(blocks_, gpu.sms);
  const double starting = blocks_ / gpu.sms * constants.block_start_cycles / clock_mhz_;
  double sm_part = soft_max(sm_over_dram / soft_max(1, sm_over_dram), starting / body.count());
  if (const auto dram = kernel.counters.dram) {
    // Time that the measured DRAM traffic does not explain must be spent on the SMs.
    const double stretch = total_ / body;
    sm_part = std::max({sm_part, other_part(*dram / attainable_dram * stretch),
                        kernel.counters.sm.value_or(0) * stretch});
  }
  sm_ = body * std::min(1.0, sm_part);
  dram_ = body * other_part(sm_part);
}

// Returns the load on one SM, in arbitrary units. It combines the waves that the SM waits through
// with the warps that it must issue.
double ScalingModel::sm_load(int sms, int blocks_per_sm) const noexcept {
  const double mean = std::max(1.0, blocks_ / sms);
  const double odds = constants_.imbalance_odds;
  const double blocks = std::lerp(mean, std::ceil(mean), odds / (1 + odds));
  return std::hypot(std::max(1.0, blocks / blocks_per_sm),
                    blocks * warps_ / constants_.saturating_warps);
}

Micros ScalingModel::combine(Micros sm_time, Micros dram_time) const noexcept {
  return overlaps_ ? Micros(soft_max(sm_time.count(), dram_time.count())) : sm_time + dram_time;
}

Micros ScalingModel::time_on(int sms) const noexcept {
  const double growth = sm_load(sms, blocks_per_sm_) / full_load_;
  // The predicted growth is added to the recorded time, so that the result for the whole device is
  // exactly that time, with no rounding error.
  return total_ + (combine(sm_ * growth, dram_) - combine(sm_, dram_));
}

Micros ScalingModel::time_on(const GpuSpec& other, const Footprint& there) const noexcept {
  const double growth = sm_load(other.sms, occupancy(there, other).blocks_per_sm) / full_load_;
  const double slower = clock_mhz_ / other.clock_mhz;
  return floor_ * slower +
         combine(sm_ * growth * slower, dram_ * dram_gb_per_s_ / other.dram_gb_per_s);
}

double ScalingModel::dram_share() const noexcept { return total_.count() > 0 ? dram_ / total_ : 0; }

double ScalingModel::floor_share() const noexcept {
  return total_.count() > 0 ? floor_ / total_ : 1;
}

void predict_scaling(KernelProfile& kernel, const GpuSpec& gpu, const ScalingConstants& constants) {
  const ScalingModel model(kernel, gpu, constants);
  kernel.dram_share = model.dram_share();
  if (kernel.scaling.source == Source::measured) return;

  kernel.scaling = {};
  bool found_needed = false;
  for (int sms = 1; sms <= gpu.sms; ++sms) {
    const bool kept = is_sample_point(sms) || sms == gpu.sms;
    if (found_needed && !kept) continue;
    const Micros time = model.time_on(sms);
    found_needed = time <= ScalingCurve::tolerance * kernel.mean();
    if (kept || found_needed) kernel.scaling.points.push_back({sms, time});
  }
}

WasteCause waste_cause(const KernelProfile& kernel, const GpuSpec& gpu) {
  if (kernel.scaling.needed().sms >= 0.9 * gpu.sms) return WasteCause::none;
  if (kernel.footprint.grid.count() < gpu.sms) return WasteCause::small_grid;
  if (kernel.dram_share >= 0.5) return WasteCause::bandwidth;
  if (ScalingModel(kernel, gpu).floor_share() >= 0.33) return WasteCause::launch;
  return kernel.footprint.grid.count() < std::int64_t{8} * gpu.sms ? WasteCause::partial_wave
                                                                   : WasteCause::bandwidth;
}

const char* to_string(WasteCause cause) noexcept {
  switch (cause) {
    case WasteCause::small_grid: return "small grid";
    case WasteCause::partial_wave: return "last partial wave";
    case WasteCause::bandwidth: return "bandwidth-bound";
    case WasteCause::launch: return "launch-bound";
    case WasteCause::none: break;
  }
  return "";
}

}  // namespace infill
