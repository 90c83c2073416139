#pragma once

#include <array>
#include <cstdint>

#include <infill/footprint.hpp>
#include <infill/gpu.hpp>

namespace infill {

/// The resources of an SM. A block needs some of each, all on one SM.
enum class SmResource { threads, blocks, registers, shared_memory };

[[nodiscard]] const char* to_string(SmResource resource) noexcept;

/// How many blocks of a kernel fit on one SM, and the resource that runs out first.
struct Occupancy {
  int blocks_per_sm = 0;  ///< The count is 0 when the kernel cannot launch on the card.
  SmResource limited_by = SmResource::threads;
};

/// Returns how many of the kernel's blocks one SM holds. Assumes that the kernel opted in to all
/// the shared memory that it asks for.
[[nodiscard]] Occupancy occupancy(const Footprint& footprint, const GpuSpec& gpu) noexcept;

inline constexpr std::size_t sm_resource_count = 4;

/// An amount of each `SmResource`, in the order of that enum.
using SmResources = std::array<int, sm_resource_count>;

[[nodiscard]] SmResources sm_capacity(const GpuSpec& gpu) noexcept;

/// Returns the resources that one block takes from its SM, after the hardware's rounding.
[[nodiscard]] SmResources block_cost(const Footprint& footprint, const GpuSpec& gpu) noexcept;

/// Returns the most shared memory that a block can opt in to.
[[nodiscard]] Bytes max_shared_per_block(const GpuSpec& gpu) noexcept;

/// Returns whether any card could launch a kernel with this footprint. The other functions in this
/// file must be given only such footprints.
[[nodiscard]] bool is_plausible(const Footprint& footprint) noexcept;

template <class T>
[[nodiscard]] constexpr T ceil_div(T value, T divisor) noexcept {
  return (value / divisor) + (value % divisor > 0 ? 1 : 0);
}

}  // namespace infill
