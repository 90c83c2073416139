#pragma once

#include <cstdint>

#include "packer/demand.hpp"

namespace infill {

/// Describes an elastic kernel: one that is correct at any grid size, and at any block size of
/// whole warps up to `max_threads`.
struct ElasticShape {
  std::int64_t items = 0;
  std::uint32_t max_threads = 0;
  int registers = 0;
  Bytes shared_per_block = 0;
  Bytes shared_per_thread = 0;
};

/// Returns the shape of an elastic kernel whose natural launch is `natural`. A profile does not say
/// how much of its shared memory is for each thread, so all of it counts for the block.
[[nodiscard]] ElasticShape elastic_shape_of(const Footprint& natural) noexcept;

/// Returns a launch that takes at most `grant.room` of each SM, with all its blocks resident at
/// once on `sms` SMs. A room of 1 gives the natural launch instead: one thread for each item, in
/// blocks that end soon and so let more urgent kernels in.
[[nodiscard]] Footprint elastic_footprint(const ElasticShape& shape, Grant grant, int sms,
                                          const GpuSpec& gpu) noexcept;

/// `Sizes` lists the sizes at which an elastic kernel is worth launching beside other work, from
/// the smallest to the first that is as good as full speed. There is at least one.
struct Sizes {
  struct Size {
    Grant grant{};
    float slowdown = 1;  ///< The time alone, as a multiple of the natural launch's.
    float spread = 1;    ///< The fraction of the SMs on which it has blocks.
    Held held{};
  };
  static constexpr std::size_t most = 18;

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
