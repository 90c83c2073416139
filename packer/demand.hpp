#pragma once

#include <array>
#include <limits>
#include <span>

#include <infill/profile.hpp>

#include "profiler/occupancy.hpp"

namespace infill {

/// A `Demand` says what one step of a request takes from the device, and for how long. The default
/// value describes work that has not been seen yet, which is assumed to fill the device for an
/// unknown time.
struct Demand {
  Duration duration{};
  bool known = false;
  bool in_graph = false;  ///< Whether the step is a node of a captured request.
  /// Whether the next step is in the same piece. No segment may split a piece.
  bool joins_next = false;
  float waves = 1;   ///< The number of times that the blocks fill the device, at least 1.
  float spread = 1;  ///< The fraction of the SMs on which the step has blocks.
  /// The fractions of the device's threads, block slots, registers and shared memory that are held.
  std::array<float, sm_resource_count> held = {1, 1, 1, 1};
  /// The fractions of the device's SM time and DRAM time that the step keeps busy.
  float sm_load = 1;
  float dram_load = 0;
  /// The fewest SMs on which the step cannot hang. A kernel whose blocks are all resident at once
  /// on the whole device may rely on that, so its lane must hold all of them too.
  int min_sms = whole_device;
  /// The fraction of the device below which an elastic kernel slows down; 0 for other steps.
  float needed = 0;

  static constexpr int whole_device = std::numeric_limits<int>::max();

  [[nodiscard]] bool is_elastic() const noexcept { return needed > 0; }
};

/// Returns the demand of one kernel launch. A grid that does not fit at once counts as filling the
/// device, whatever it leaves free on each SM, because no later kernel places a block until this
/// one has placed its last.
[[nodiscard]] Demand kernel_demand(const Footprint& footprint, Duration duration,
                                   const GpuSpec& gpu) noexcept;

/// Returns the demand of one launch of a profiled kernel, with the SM and DRAM loads that its
/// scaling curve and counters show.
[[nodiscard]] Demand kernel_demand(const KernelProfile& kernel, Duration duration,
                                   const GpuSpec& gpu) noexcept;

/// Returns the demand of a copy or a pause, which holds no SM.
[[nodiscard]] Demand idle_demand(Duration duration) noexcept;

/// Combines consecutive steps into one demand, with their total time and the time-weighted mean of
/// what they hold.
[[nodiscard]] Demand mean_demand(std::span<const Demand> steps) noexcept;

/// Combines consecutive steps into one demand, with their total time and the most that any one of
/// them holds.
[[nodiscard]] Demand peak_demand(std::span<const Demand> steps) noexcept;

[[nodiscard]] Duration total_time(std::span<const Demand> steps) noexcept;

/// Returns the steps of the first piece, which is the least that can be launched.
[[nodiscard]] std::span<const Demand> first_piece(std::span<const Demand> steps) noexcept;

/// Returns whether every step can safely run on a narrow lane of `sms` SMs.
[[nodiscard]] bool may_narrow(std::span<const Demand> steps, int sms) noexcept;

/// Returns the next segment: as many leading pieces as fit in `length`, and at least one. Pieces
/// that may run on a lane of `sms` SMs are never mixed with pieces that may not. An unknown piece
/// is launched alone so that it can be timed, and an elastic kernel so that it can be sized.
[[nodiscard]] std::span<const Demand> cut_segment(std::span<const Demand> steps, Duration length,
                                                  int sms = 0) noexcept;

/// Returns the demand of the work when it runs on a lane with the fraction `part` of the SMs.
[[nodiscard]] Demand confined(Demand demand, float part) noexcept;

/// Returns whether `candidate` can be resident together with all of `residents`. When in doubt it
/// returns true, since that mistake costs only a wait in the hardware's queue.
[[nodiscard]] bool fits_beside(const Demand& candidate, std::span<const Demand> residents) noexcept;

}  // namespace infill
