#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "packer/gate/batch_gate.hpp"
#include "packer/gate/work_meter.hpp"

namespace infill::gate {

/// A `Claim` is one batch process in the review of the shares.
///
/// The GPU is divided among groups, a group's part among its tenants by their weights, and a
/// tenant's part evenly among its processes. A named group has the weight 1. One user's tenants
/// that name no group form one, which weighs as much as the heaviest of them that is at work.
struct Claim {
  std::uint64_t tenant = 0;
  double weight = 1;
  std::string group{};
  std::uint32_t user = 0;
  Totals totals{};  ///< The caller brings these up to date before each review.

  // `review_shares` keeps the rest.
  Allowance allowance{};
  Totals reviewed{};
  double wanting = 0;  ///< The recent part of the time for which the process wanted the GPU.
  double working = 0;  ///< Its recent GPU time, over the time in which no target held it.
};

/// Gives each process its allowance. `elapsed` is the time since the last review.
///
/// The GPU's own time slices are even, so only a process that is owed less than another gets a
/// pace. What a process does not want is divided among the others.
void review_shares(std::span<Claim* const> claims, Duration elapsed);

}  // namespace infill::gate
