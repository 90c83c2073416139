#pragma once

#include <compare>
#include <cstdint>

#include <infill/units.hpp>

namespace infill {

/// The size of a grid, a block or a cluster, like CUDA's `dim3`.
struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  /// Returns the product of the three sides.
  [[nodiscard]] constexpr std::int64_t count() const noexcept {
    return static_cast<std::int64_t>(std::uint64_t{x} * y * z);
  }
  friend auto operator<=>(const Dim3&, const Dim3&) = default;
  // nvcc does not emit the `==` that a defaulted `<=>` implies, so each is declared.
  friend bool operator==(const Dim3&, const Dim3&) = default;
};

/// What a kernel launch asks of the hardware. A profile tells kernels apart by name and footprint.
struct Footprint {
  /// The size of the grid, in blocks.
  Dim3 grid{};
  /// The size of a block, in threads.
  Dim3 block{};
  /// The number of registers per thread.
  int registers = 0;
  /// The shared memory per block. Static and dynamic are added, since an SM does not tell them
  /// apart.
  Bytes shared_bytes = 0;
  /// The size of a cluster, in blocks.
  Dim3 cluster{};

  friend auto operator<=>(const Footprint&, const Footprint&) = default;
  friend bool operator==(const Footprint&, const Footprint&) = default;
};

}  // namespace infill
