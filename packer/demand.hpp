#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include <infill/profile.hpp>

#include "profiler/occupancy.hpp"

namespace infill {

/// A `Slowdown` is a scaling curve in a few numbers: the time on some of a device's SMs, as a
/// multiple of the time on all of them.
struct Slowdown {
  static constexpr std::size_t parts = 16;

  /// The slowdowns on 1 to 15 sixteenths of the SMs. The default is work that uses every SM.
  std::array<float, parts - 1> on_parts = [] {
    std::array<float, parts - 1> in_proportion{};
    for (std::size_t i = 1; i < parts; ++i)
      in_proportion[i - 1] = float{parts} / static_cast<float>(i);
    return in_proportion;
  }();

  /// Returns the curve of work that has blocks on the fraction `spread` of the SMs, and needs them.
  [[nodiscard]] static Slowdown of_spread(float spread) noexcept;

  /// Returns the number of SMs for which `on_parts[index]` holds. It is rounded as lanes are.
  [[nodiscard]] static int sms_at(std::size_t index, int device_sms) noexcept;

  /// Returns the slowdown on `sms` SMs, which must be at least 1.
  [[nodiscard]] float on(int sms, int device_sms) const noexcept;
};

/// The fractions of the device's threads, block slots, registers and shared memory that work holds.
using Held = std::array<float, sm_resource_count>;

/// A `Grant` says to what size elastic kernels shrink. The default is their natural launch.
struct Grant {
  float room = 1;                ///< The fraction of each SM that a kernel may hold.
  std::uint32_t threads = 1024;  ///< The most threads that a block may have, in whole warps.
  /// The size of the grid, if a sweep has found it. With 0, the grid fills the room.
  std::int32_t blocks = 0;

  [[nodiscard]] bool shrinks() const noexcept { return room < 1; }
};

struct Sizes;

/// A `Demand` says what one step of a request takes from the device, and for how long. A step is
/// the least that can be launched: a kernel, a copy, a closure, or a piece of a graph. The default
/// value describes work that has not been seen yet, which is assumed to fill the device for an
/// unknown time.
struct Demand {
  Duration duration{};
  bool known = false;
  bool in_graph = false;  ///< Whether the step is a piece of a captured request.
  bool is_elastic = false;
  float waves = 1;   ///< The number of times that the blocks fill the device, at least 1.
  float spread = 1;  ///< The fraction of the SMs on which the step has blocks.
  Held held = {1, 1, 1, 1};
  /// The fractions of the device's SM time and DRAM time that the step keeps busy.
  float sm_load = 1;
  float dram_load = 0;
  /// The fewest SMs on which the step cannot hang. A kernel whose blocks are all resident at once
  /// on the whole device may rely on that, so its lane must hold all of them too.
  int min_sms = whole_device;
  /// An elastic kernel's sizes, which last while its request is pending. Null for other steps.
  const Sizes* sizes = nullptr;
  Slowdown slowdown{};
  /// The nodes of a piece that has several, which the piece's graph owns. See `nodes`.
  const Demand* first_node = nullptr;
  std::size_t node_count = 0;

  static constexpr int whole_device = std::numeric_limits<int>::max();

  /// Returns the part of the device that the step takes from others: the most that it holds of any
  /// resource, or keeps busy.
  [[nodiscard]] float crowding() const noexcept {
    return std::max({std::ranges::max(held), sm_load, dram_load});
  }

  /// Returns the kernels and copies of a piece. Any other step is its own only node.
  [[nodiscard]] std::span<const Demand> nodes() const noexcept {
    return node_count > 0 ? std::span(first_node, node_count) : std::span(this, 1);
  }
};

/// Returns the demand of one kernel launch. A grid that does not fit at once counts as filling the
/// device, whatever it leaves free on each SM, because no later kernel places a block until this
/// one has placed its last.
[[nodiscard]] Demand kernel_demand(const Footprint& footprint, Duration duration,
                                   const GpuSpec& gpu) noexcept;

/// Returns the demand of one launch of a profiled kernel, with the slowdown and the SM and DRAM
/// loads that its scaling curve and counters show.
[[nodiscard]] Demand kernel_demand(const KernelProfile& kernel, Duration duration,
                                   const GpuSpec& gpu) noexcept;

/// Returns the demand of a copy or a pause, which holds no SM.
[[nodiscard]] Demand idle_demand(Duration duration) noexcept;

/// Combines consecutive steps into one demand, with their total time and the time-weighted mean of
/// what they hold. It takes the largest of their `min_sms`.
[[nodiscard]] Demand mean_demand(std::span<const Demand> steps) noexcept;

[[nodiscard]] Duration total_time(std::span<const Demand> steps) noexcept;

/// Returns whether every step can safely run on a narrow lane of `sms` SMs.
[[nodiscard]] bool may_narrow(std::span<const Demand> steps, int sms) noexcept;

/// Returns the next segment: as many leading steps as fit in `length`, and at least one. Steps that
/// may run on a lane of `sms` SMs are never mixed with steps that may not. An unknown step is
/// launched alone so that it can be timed, and an elastic kernel so that it can be sized.
[[nodiscard]] std::span<const Demand> cut_segment(std::span<const Demand> steps, Duration length,
                                                  int sms = 0) noexcept;

/// Returns whether two steps can be resident at once: either they fit on separate SMs, or one SM
/// has the resources for its portion of both.
[[nodiscard]] bool fit_together(const Demand& a, const Demand& b) noexcept;

}  // namespace infill
