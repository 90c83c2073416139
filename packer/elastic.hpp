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

/// Returns a launch that takes at most the fraction `room` of each SM, with all its blocks resident
/// at once on `sms` SMs. A `room` of 1 gives the natural launch instead: one thread for each item,
/// in blocks that end soon and so let more urgent kernels in.
[[nodiscard]] Footprint elastic_footprint(const ElasticShape& shape, float room, int sms,
                                          const GpuSpec& gpu) noexcept;

/// Returns the fraction of the device below which the kernel slows down (`Demand::needed`). The
/// value comes from the kernel's sweep of geometries if it has one, or else from its scaling curve.
[[nodiscard]] float needed_room(const KernelProfile& kernel, const GpuSpec& gpu) noexcept;

}  // namespace infill
