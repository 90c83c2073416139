#pragma once

#include <span>
#include <string>
#include <vector>

#include <infill/gpu.hpp>

namespace infill {

/// A kind of GPU instance. From NVIDIA's MIG guide.
struct MigProfile {
  std::string name;
  int compute_slices = 0;
  int memory_slices = 0;
  std::vector<int> starts;  ///< The memory slices at which one may begin.
  GpuSpec gpu;              ///< What a process sees of it, with the memory that it can use.
};

/// The instances on one card.
using MigLayout = std::vector<const MigProfile*>;

/// From the smallest up; none for a card without MIG, or one that is not in the table.
[[nodiscard]] std::vector<MigProfile> mig_profiles(const GpuSpec& gpu);

/// Whether they can all be on one card.
[[nodiscard]] bool is_legal(const MigLayout& layout);

/// As many of one profile as a card holds.
[[nodiscard]] MigLayout filled_with(const MigProfile& profile);

/// Every way to place instances that leaves room for no more.
[[nodiscard]] std::vector<MigLayout> maximal_placements(std::span<const MigProfile> profiles);

/// @throws InputError with the valid choices.
[[nodiscard]] MigLayout parse_layout(std::span<const std::string> names,
                                     std::span<const MigProfile> profiles, const GpuSpec& gpu);

/// "2 x 3g.40gb", or "4g.40gb + 2g.20gb + 1g.10gb"
[[nodiscard]] std::string describe_layout(std::span<const std::string> names);
[[nodiscard]] std::vector<std::string> names_of(const MigLayout& layout);

}  // namespace infill
