#pragma once

#include <span>
#include <string>
#include <vector>

#include <infill/gpu.hpp>

namespace infill {

/// A `MigProfile` is a kind of MIG instance, such as "1g.10gb", as NVIDIA's MIG guide lists it.
struct MigProfile {
  std::string name;
  int compute_slices = 0;
  int memory_slices = 0;
  std::vector<int> starts;  ///< The memory slices at which an instance may begin.
  /// The instance as a process sees it, with only the memory that the process can use.
  GpuSpec gpu;
};

/// A `MigLayout` lists the instances on one card.
using MigLayout = std::vector<const MigProfile*>;

/// Returns a card's MIG profiles from the smallest up. The list is empty for a card that has no MIG
/// or is not in the table.
[[nodiscard]] std::vector<MigProfile> mig_profiles(const GpuSpec& gpu);

/// Returns whether all the instances fit on one card together.
[[nodiscard]] bool is_legal(const MigLayout& layout);

/// Returns a layout with as many instances of `profile` as a card holds.
[[nodiscard]] MigLayout filled_with(const MigProfile& profile);

/// Returns every placement of instances that leaves no room for another.
[[nodiscard]] std::vector<MigLayout> maximal_placements(std::span<const MigProfile> profiles);

/// Returns the layout that has one instance for each of `names`.
/// @throws InputError that lists the valid choices, if a name is unknown or they do not all fit.
[[nodiscard]] MigLayout parse_layout(std::span<const std::string> names,
                                     std::span<const MigProfile> profiles, const GpuSpec& gpu);

/// Returns a layout in words, such as "2 x 3g.40gb" or "4g.40gb + 2g.20gb + 1g.10gb".
[[nodiscard]] std::string describe_layout(std::span<const std::string> names);
[[nodiscard]] std::vector<std::string> names_of(const MigLayout& layout);

}  // namespace infill
