#pragma once

#include <compare>
#include <cstdint>

#include <infill/units.hpp>

namespace infill {

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  [[nodiscard]] constexpr std::int64_t count() const noexcept {
    return static_cast<std::int64_t>(std::uint64_t{x} * y * z);
  }
  friend auto operator<=>(const Dim3&, const Dim3&) = default;
};

/// What a launch asks of the hardware.
struct Footprint {
  Dim3 grid{};
  Dim3 block{};
  int registers = 0;       ///< Per thread.
  Bytes shared_bytes = 0;  ///< Per block, static plus dynamic: an SM does not tell them apart.
  Dim3 cluster{};

  friend auto operator<=>(const Footprint&, const Footprint&) = default;
};

}  // namespace infill
