#pragma once

#include "packer/elastic.hpp"

namespace infill {

/// `Sizes` lists the sizes at which an elastic kernel is worth launching beside other work, from
/// the smallest to the first that is as good as full speed. There is at least one.
struct Sizes {
  struct Size {
    Grant grant{};
    float slowdown = 1;  ///< The time alone, as a multiple of the natural launch's.
    /// The expected further slowdown from its blocks landing unevenly. `RoomPlan` sets it.
    float risk = 1;
    float spread = 1;  ///< The fraction of the SMs on which it has blocks.
    /// The fraction of its blocks that are in whole rounds of one for each SM.
    float even_part = 1;
    Held held{};
    /// Whether its blocks are smaller than `max_threads`, and its natural grid has more blocks than
    /// the card has SMs.
    bool has_half_blocks = false;

    /// Returns the most that it holds of any resource.
    [[nodiscard]] float room() const noexcept { return std::ranges::max(held); }
  };
  static constexpr std::size_t most = 19;

  std::array<Size, most> list{};  ///< An array, so that a policy can copy it without allocating.
  std::size_t count = 0;
  /// The first size that is within `ScalingCurve::tolerance`, or the last if none is.
  std::size_t needed = 0;
};

/// Returns the kernel's sizes. Their speeds come from `kernel`'s sweep of geometries, or else from
/// its scaling curve. If `kernel` is null, the speed is taken to be proportional to the threads.
[[nodiscard]] Sizes sizes_of(const ElasticShape& shape, const KernelProfile* kernel,
                             const GpuSpec& gpu);

}  // namespace infill
