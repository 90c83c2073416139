#pragma once

#include <algorithm>

#include <cuda.h>

#include <infill/units.hpp>

// Works out how much memory a call will take, before the driver is asked.

namespace infill::proxy {

/// No card is this large. Sizes are cut down to it, so that their sums cannot overflow.
inline constexpr Bytes too_large = Bytes{1} << 52U;

[[nodiscard]] inline Bytes bytes_of(double size) noexcept {
  return static_cast<Bytes>(std::min(size, static_cast<double>(too_large)));
}
[[nodiscard]] inline Bytes bytes_of(std::size_t size) noexcept {
  return static_cast<Bytes>(std::min<std::size_t>(size, too_large));
}

/// Returns the size of an array with its mipmap levels, without the driver's padding.
[[nodiscard]] Bytes array_size(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) noexcept;

/// `GraphNeed` is the least memory that a graph's allocation nodes take when it runs.
struct GraphNeed {
  Bytes kept = 0;  ///< The sum of the allocations that the graph does not free.
  /// The largest one that it does free. Only the largest counts, since the driver reuses freed
  /// memory within a graph and between graphs.
  Bytes passing = 0;
};
[[nodiscard]] GraphNeed need_of(CUgraph graph) noexcept;

}  // namespace infill::proxy
