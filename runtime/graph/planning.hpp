#pragma once

#include <string_view>

#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

/// Makes the plans of one graph for one tenant. A plan is one way of cutting the graph into pieces.
/// The context must be current for every member, and they throw what `Tenant::submit` throws. No
/// member runs the graph.
class GraphPlanner {
 public:
  GraphPlanner(SchedulerCore& core, TenantRecord& tenant,
               std::shared_ptr<const GraphSource> source);

  /// Cuts the graph by the nodes' current times, into pieces that all run on the whole device.
  /// `uncut` is the whole graph's time from a warm-up.
  [[nodiscard]] std::shared_ptr<GraphPlan> cut(const GraphPlan::Nodes& nodes,
                                               std::optional<UncutTime> uncut = {}) const;

  /// Cuts the graph as `cut` does, rebuilds the pieces for the tenant's own lane if it has one, and
  /// uploads them. If a piece cannot be rebuilt, calls `give_up_lane` and plans without the lane.
  [[nodiscard]] std::shared_ptr<const GraphPlan> prepare(const GraphPlan::Nodes& nodes,
                                                         std::optional<UncutTime> uncut = {});

  /// Returns whether `prepare` rebuilds pieces for a green context.
  [[nodiscard]] bool has_lane() const noexcept { return green_ != nullptr; }

  /// Reports `cause` to the user, and keeps this planner's later plans on the whole device.
  void give_up_lane(std::string_view cause);

 private:
  SchedulerCore& core_;
  TenantRecord& tenant_;
  std::shared_ptr<const GraphSource> source_;
  std::shared_ptr<const GreenContext> green_;
};

/// Returns the warning that a graph cannot use its tenant's lane.
[[nodiscard]] std::string graph_fallback_message(const TenantRecord& tenant,
                                                 const GraphSource& graph, std::string_view cause);

/// Returns the graph's latest plan.
/// @throws InputError when the graph is another tenant's.
[[nodiscard]] std::shared_ptr<const GraphPlan> own_plan(const TenantRecord& tenant,
                                                        const CapturedGraph& graph);

}  // namespace infill
