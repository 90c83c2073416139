#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <infill/profile.hpp>

#include "model/chip/contention.hpp"
#include "profiler/occupancy.hpp"

namespace infill {

/// A kernel as the model runs it: what a block takes from an SM, and what sets its time.
/// Times are fractions of the kernel's time alone, so one of these serves all its launches.
struct BlockTiming {
  std::int64_t blocks = 0;
  int blocks_per_sm = 0;
  SmResources cost{};

  double latency = 0;    ///< A block's time when nothing is in its way.
  double sm_time = 0;    ///< How long a block keeps its SM busy.
  double dram_time = 0;  ///< How long a block keeps the card's DRAM busy.
  Usage usage{};
  /// By the SMs of a lane: what those times are multiplied by there, to follow the scaling curve.
  std::vector<float> curve_correction{};

  /// The time of a block among `resident`, of which the fullest SM holds `on_fullest_sm`.
  [[nodiscard]] double block_time(double resident, double on_fullest_sm) const noexcept {
    return std::max({latency, on_fullest_sm * sm_time, resident * dram_time});
  }

  /// By those times alone, on an empty lane.
  [[nodiscard]] double kernel_time(int sms) const noexcept;
};

/// Derives the three times from the kernel's scaling curve and DRAM share, such that the kernel
/// alone takes exactly its recorded time on `gpu`, and its curve's on fewer SMs.
[[nodiscard]] BlockTiming block_timing(const KernelProfile& kernel, const GpuSpec& gpu,
                                       const ContentionConstants& constants = {});

/// Of the same work in the resident blocks of `launch`, on a lane of `sms`. Alone, it takes the
/// time that the kernel's sweep gives for as many threads. `natural` is of its textbook launch.
[[nodiscard]] BlockTiming shrunk_timing(const KernelProfile& kernel, const BlockTiming& natural,
                                        const Footprint& launch, int sms, const GpuSpec& gpu);

}  // namespace infill
