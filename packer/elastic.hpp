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

}  // namespace infill
