#pragma once

#include <string_view>

#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

/// Makes the plans of one graph for one tenant. Its members want the context current, and throw as
/// `Tenant::submit` does. None of them runs the graph.
class GraphPlanner {
 public:
  GraphPlanner(SchedulerCore& core, TenantRecord& tenant,
               std::shared_ptr<const GraphSource> source);

  /// Cuts the graph by the nodes' present times, into pieces that all run on the whole device.
  [[nodiscard]] std::shared_ptr<GraphPlan> cut(const GraphPlan::Nodes& nodes,
                                               std::optional<UncutTime> uncut = {}) const;

  /// The same, with the pieces rebuilt for the tenant's lane if it has one, and uploaded. If a
  /// piece cannot be rebuilt, this gives the lane up.
  [[nodiscard]] std::shared_ptr<const GraphPlan> prepare(const GraphPlan::Nodes& nodes,
                                                         std::optional<UncutTime> uncut = {});

  [[nodiscard]] bool has_lane() const noexcept { return green_ != nullptr; }

  /// Warns the user, and keeps later plans to the whole device.
  void give_up_lane(std::string_view cause);

 private:
  SchedulerCore& core_;
  TenantRecord& tenant_;
  std::shared_ptr<const GraphSource> source_;
  std::shared_ptr<const GreenContext> green_;
};

/// Returns the graph's latest plan.
/// @throws InputError when the graph is another tenant's.
[[nodiscard]] std::shared_ptr<const GraphPlan> own_plan(const TenantRecord& tenant,
                                                        const CapturedGraph& graph);

}  // namespace infill
