#pragma once

#include <infill/profile.hpp>

// These functions read an elastic kernel's sweep of blocks and threads.

namespace infill {

/// Returns the footprint of the same kernel with the blocks and threads of `point`.
[[nodiscard]] Footprint at_geometry(Footprint natural, const GeometryPoint& point) noexcept;

/// Returns how many of the launch's threads are on the card at once.
[[nodiscard]] std::int64_t resident_threads(const Footprint& launch, const GpuSpec& gpu) noexcept;

/// Returns the kernel's time with `threads` resident threads, as a multiple of its natural
/// launch's. It is read from the points that have the natural block size. Between two of them the
/// time is linear in 1/`threads`, and below the first it is proportional to that.
[[nodiscard]] double slowdown_at(const GeometryCurve& curve, const Footprint& natural,
                                 std::int64_t threads, const GpuSpec& gpu);

}  // namespace infill
