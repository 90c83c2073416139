#pragma once

#include <cstdint>
#include <string_view>

namespace infill {

/// Holds what a kernel's name reveals about its work.
struct KernelKind {
  enum class Family : std::uint8_t {
    matrix,     ///< Matrix products, convolutions and attention, which arithmetic limits.
    streaming,  ///< Kernels that do a few operations for each element moved, with wide loads.
    general,
  };

  Family family = Family::general;
  /// The number of elements that one block of a matrix kernel outputs, or 0 if the name does not
  /// say.
  int tile_elements = 0;
};

[[nodiscard]] KernelKind kernel_kind(std::string_view name);

}  // namespace infill
