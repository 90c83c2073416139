#pragma once

#include <cstdint>
#include <string_view>

namespace infill {

/// What a kernel's name gives away about its work.
struct KernelKind {
  enum class Family : std::uint8_t {
    matrix,     ///< Products, convolutions and attention: bound by arithmetic.
    streaming,  ///< A few operations for each element moved, with wide loads.
    general,
  };

  Family family = Family::general;
  int tile_elements = 0;  ///< A matrix kernel's output per block, where the name has it.
};

[[nodiscard]] KernelKind kernel_kind(std::string_view name);

}  // namespace infill
