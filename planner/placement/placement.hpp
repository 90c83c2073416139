#pragma once

#include "planner/placement/rules.hpp"

namespace infill {

/// A `Placement` assigns every replica to a GPU, and every GPU to a node.
struct Placement {
  /// The GPUs that have tenants, in the order of their nodes and slots.
  std::vector<PlannedGpu> gpus{};
  std::size_t spare_gpus = 0;
  /// The fewest GPUs that the search found to be enough, with the spares.
  std::size_t needed = 0;
  std::size_t nodes = 0;  ///< The number of nodes, with the spares.
  /// The further GPUs that it would take for batch work to do as much as it does now.
  double batch_shortfall = 0;
  /// Why the attempt with one GPU fewer failed.
  std::string why_not_fewer{};

  [[nodiscard]] bool works() const noexcept {
    return std::ranges::all_of(gpus, &PlannedGpu::works);
  }
  /// Returns whether every target had enough requests to test it.
  [[nodiscard]] bool is_tested() const noexcept;
  /// Returns the number of GPUs that are used or spare.
  [[nodiscard]] std::size_t gpu_count() const noexcept;
  /// Returns what the placement costs, in GPUs: its own, and the shortfall of its batch work.
  [[nodiscard]] double cost() const noexcept {
    return static_cast<double>(gpu_count()) + batch_shortfall;
  }
  [[nodiscard]] double geometric_mean_share() const noexcept;
};

/// Gives each tenant enough replicas, and places them on as few GPUs as the search can. If
/// `existing` gives a number of GPUs that is enough, they are spread over that many. The result has
/// no spares or nodes yet. `layout` is as for `rules_for`. `progress` receives the part of the work
/// that is done.
[[nodiscard]] Placement place(const SharingSimulator& simulator, const Mode& mode,
                              const MigLayout& layout, std::optional<std::size_t> existing,
                              const std::function<void(double)>& progress);

}  // namespace infill
