#pragma once

#include <compare>
#include <cstdint>

#include <infill/gpu.hpp>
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

/// The resources of an SM. A block needs some of each, all on one SM.
enum class SmResource { threads, blocks, registers, shared_memory };

[[nodiscard]] const char* to_string(SmResource resource) noexcept;

struct Occupancy {
  int blocks_per_sm = 0;  ///< 0 when the kernel cannot launch on the card.
  SmResource limited_by = SmResource::threads;
};

/// How many of the kernel's blocks one SM holds. Assumes that the kernel opted in to all the
/// shared memory that it asks for.
[[nodiscard]] Occupancy occupancy(const Footprint& footprint, const GpuSpec& gpu) noexcept;

}  // namespace infill
