#pragma once

#include <cstdint>

#include <infill/profile.hpp>

namespace infill {

/// The part of its peak DRAM bandwidth that a card can sustain.
inline constexpr double attainable_dram = 0.9;

/// The fitted constants of the scaling model. `infill-fit-scaling` prints them; the data is an SM
/// sweep of an RTX A4000 from the FICKS project. They are per SM and per cycle, so that they
/// carry to other cards.
struct ScalingConstants {
  /// Start-up and drain of a kernel, which more SMs do not shorten.
  double floor_cycles = 4949;
  /// The same for a matrix kernel, which also fills and empties its software pipeline.
  double matrix_floor_cycles = 15700;
  /// The least time in which an SM starts one more block.
  double block_start_cycles = 58.66;
  /// Resident warps at which an SM turns from waiting on latency to being busy.
  double saturating_warps = 1.071;
  /// What one SM pulls from DRAM in a streaming kernel.
  double streaming_bytes_per_cycle = 65.66;
  /// The same in a kernel that is neither a matrix nor a streaming kernel.
  double general_bytes_per_cycle = 23.88;
  /// DRAM traffic that a matrix kernel cannot hide, for each element of its output tiles.
  double tile_bytes_per_element = 8.644;
  /// How much more bandwidth a kernel finds when its data fits in L2.
  double l2_gain = 4.318;
  /// How far the busiest SM, and not the mean one, sets the time; as odds.
  double imbalance_odds = 1.516;
};

/// Predicts t(n) from a kernel's name, footprint and time on the whole device.
///
/// That time is split into a floor, a part spent on the SMs, and a part spent on DRAM. Only the
/// SM part grows on fewer SMs, in step with the blocks that each must then run.
class ScalingModel {
 public:
  /// The kernel must be able to launch on `gpu`.
  ScalingModel(const KernelProfile& kernel, const GpuSpec& gpu,
               const ScalingConstants& constants = {});

  [[nodiscard]] Micros time_on(int sms) const noexcept;

  /// The time on the whole of another card, on which the kernel must be able to launch.
  [[nodiscard]] Micros time_on(const GpuSpec& other, const Footprint& there) const noexcept;

  [[nodiscard]] double dram_share() const noexcept;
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

/// Why a kernel leaves SMs unused.
enum class WasteCause : std::uint8_t { none, small_grid, partial_wave, bandwidth, launch };

[[nodiscard]] WasteCause waste_cause(const KernelProfile& kernel, const GpuSpec& gpu);
[[nodiscard]] const char* to_string(WasteCause cause) noexcept;

}  // namespace infill
