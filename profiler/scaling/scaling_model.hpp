#pragma once

#include <cstdint>

#include <infill/profile.hpp>

namespace infill {

/// The part of its peak DRAM bandwidth that a card can sustain.
inline constexpr double attainable_dram = 0.9;

/// Holds the constants of the scaling model. `infill-fit-scaling` fits them to an SM sweep of an
/// RTX A4000 from the FICKS project. They are per SM and per cycle, so that they carry over to
/// other cards.
struct ScalingConstants {
  /// The cycles that a kernel takes to start up and drain, which more SMs do not shorten.
  double floor_cycles = 4949;
  /// The start-up and drain of a matrix kernel, which also fills and empties a software pipeline.
  double matrix_floor_cycles = 15700;
  /// The least time in which an SM starts one more block.
  double block_start_cycles = 58.66;
  /// The number of resident warps at which an SM turns from waiting on latency to being busy.
  double saturating_warps = 1.071;
  /// The DRAM bandwidth of one SM in a streaming kernel.
  double streaming_bytes_per_cycle = 65.66;
  /// The DRAM bandwidth of one SM in a kernel that is neither a matrix nor a streaming kernel.
  double general_bytes_per_cycle = 23.88;
  /// The DRAM traffic that a matrix kernel cannot hide, for each element of its output tiles.
  double tile_bytes_per_element = 8.644;
  /// The extra bandwidth that a kernel gets when its data fits in L2, as a multiple of DRAM's.
  double l2_gain = 4.318;
  /// The weight of the busiest SM's load in a kernel's time, where the mean SM's load weighs 1.
  double imbalance_odds = 1.516;
};

/// Predicts a kernel's time on any number of SMs from its name, its footprint and its time on the
/// whole device.
///
/// The time on the whole device is split into a fixed floor, a part spent on the SMs, and a part
/// spent on DRAM. Only the SM part grows on fewer SMs, in step with the blocks that each SM must
/// then run.
class ScalingModel {
 public:
  /// The kernel must be able to launch on `gpu`.
  ScalingModel(const KernelProfile& kernel, const GpuSpec& gpu,
               const ScalingConstants& constants = {});

  [[nodiscard]] Micros time_on(int sms) const noexcept;

  /// Returns the time on the whole of another card. `there` is the kernel's footprint on that card,
  /// and must be able to launch on it.
  [[nodiscard]] Micros time_on(const GpuSpec& other, const Footprint& there) const noexcept;

  /// Returns the DRAM part as a fraction of the time on the whole device.
  [[nodiscard]] double dram_share() const noexcept;
  /// Returns the floor as a fraction of the time on the whole device.
  [[nodiscard]] double floor_share() const noexcept;

 private:
  [[nodiscard]] double sm_load(int sms, int blocks_per_sm) const noexcept;
  [[nodiscard]] Micros combine(Micros sm_time, Micros dram_time) const noexcept;

  ScalingConstants constants_;
  double clock_mhz_;
  double dram_gb_per_s_;
  double blocks_;
  double warps_;
  int blocks_per_sm_;
  double full_load_;
  Micros total_;
  bool overlaps_ = true;  // Whether DRAM time hides behind SM time, or adds to it.
  Micros floor_{};
  Micros sm_{};
  Micros dram_{};
};

/// Sets the kernel's DRAM share and, unless it was measured, its curve.
void predict_scaling(KernelProfile& kernel, const GpuSpec& gpu,
                     const ScalingConstants& constants = {});

/// The reason why a kernel leaves SMs unused.
enum class WasteCause : std::uint8_t { none, small_grid, partial_wave, bandwidth, launch };

[[nodiscard]] WasteCause waste_cause(const KernelProfile& kernel, const GpuSpec& gpu);
[[nodiscard]] const char* to_string(WasteCause cause) noexcept;

}  // namespace infill
