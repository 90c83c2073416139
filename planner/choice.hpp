#pragma once

#include "planner/plan.hpp"

namespace infill {

/// Returns "1 GPU" or "N GPUs".
[[nodiscard]] std::string count_gpus(std::size_t count);

/// Returns a key by which placements on one card are ranked, where less is better: the tenants that
/// are not served, the GPUs and nodes beyond the existing ones, and the cost in GPUs.
[[nodiscard]] std::tuple<std::size_t, std::size_t, double> rank_of(const Placement& placement,
                                                                   const Plan& plan);

/// Picks the plan's recommended mode, and gives each mode its reason.
void recommend(Plan& plan, const PlanOptions& options);

/// Sorts plans for different cards, the cheapest that serves every tenant first.
void rank_cards(std::vector<Plan>& plans, const PlanOptions& options);

}  // namespace infill
