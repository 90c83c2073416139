#pragma once

#include <functional>

#include "planner/trials.hpp"

namespace infill {

/// What a placement needs to know of a way to share GPUs.
struct PlacementRules {
  std::function<PlannedGpu(const TenantSet&)> put_on_one_gpu;
  std::function<double(std::size_t)> size;  ///< The part of a GPU that a tenant takes, roughly.
  bool is_slow = false;                     ///< Then fewer sets are tried.
};

struct Placement {
  std::vector<PlannedGpu> gpus{};
  std::size_t needed = 0;  ///< The fewest GPUs that it found to do.
  std::string why_not_fewer{};

  [[nodiscard]] bool works() const noexcept {
    return std::ranges::all_of(gpus, &PlannedGpu::works);
  }
  [[nodiscard]] double geometric_mean_share() const noexcept;
};

/// On as few GPUs as it finds; or, given how many exist, spread over those if they are enough. A
/// tenant that fails even alone gets a GPU to itself.
[[nodiscard]] Placement place(const Trials& trials, const PlacementRules& fitting,
                              std::optional<std::size_t> existing);

}  // namespace infill
