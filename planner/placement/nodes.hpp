#pragma once

#include "planner/placement/placement.hpp"

namespace infill {

struct NodeOptions {
  /// The number of GPUs in a node, if the user gave it.
  std::optional<std::size_t> gpus{};
  /// The number of spare nodes or, if their size was not given, of spare GPUs.
  std::size_t spares = 0;

  [[nodiscard]] std::size_t spare_gpus() const noexcept { return spares * gpus.value_or(1); }

  /// Returns `gpus`. By default a node has 8, or as many as the largest tenant takes.
  /// @throws InputError if a tenant takes more GPUs than a node has.
  [[nodiscard]] std::size_t size_for(const Scenario& scenario) const;
};

/// Puts the placement's GPUs on few nodes, and adds the spares. A tenant's several GPUs are on one
/// node, and the replicas that `min_replicas` asks for are on different ones.
void assign_nodes(Placement& placement, const Scenario& scenario, const NodeOptions& options);

}  // namespace infill
