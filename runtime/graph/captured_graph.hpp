#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/graph/plan.hpp"

namespace infill {

/// Implements a `Graph` by holding its latest plan. A warm-up replaces the plan, and so does a
/// change in the length that the policy wants pieces to have. This class is thread-safe.
class CapturedGraph {
 public:
  explicit CapturedGraph(std::shared_ptr<const GraphPlan> plan)
      : plan_(std::move(plan)), layout_(plan_->source().layout) {}

  [[nodiscard]] std::shared_ptr<const GraphPlan> plan() const {
    const std::scoped_lock lock(mutex_);
    return plan_;
  }

  [[nodiscard]] bool is_planned_as(const GraphPlan& plan) const {
    const std::scoped_lock lock(mutex_);
    return plan_.get() == &plan;
  }

  /// Replaces the plan, and returns whether it did. Given `only`, that must still be the plan.
  bool replace(std::shared_ptr<const GraphPlan> plan, const GraphPlan* only = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (only != nullptr && only != plan_.get()) return false;
    plan_.swap(plan);  // The old plan is destroyed after the lock is released.
    return true;
  }

  /// Records that two runs on the same inputs gave different outputs.
  void note_varying_outputs() noexcept { outputs_vary_ = true; }

  /// Keeps the graph off the lanes that the policy plans, for this cause.
  void refuse_lanes(std::string cause) {
    const std::scoped_lock lock(mutex_);
    lane_fault_ = std::move(cause);
  }

  /// Returns the cause that `refuse_lanes` was given, or an empty string.
  [[nodiscard]] std::string lane_fault() const {
    const std::scoped_lock lock(mutex_);
    return lane_fault_;
  }

  /// Returns whether stopping a run halfway could spoil later ones. See `GraphLayout`.
  [[nodiscard]] bool changes_state() const noexcept {
    return layout_.changes_state.value_or(layout_.outputs.empty() || outputs_vary_);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const GraphPlan> plan_;
  std::string lane_fault_;
  const GraphLayout& layout_;  // All plans of a graph share one source, which holds the layout.
  std::atomic<bool> outputs_vary_ = false;
};

}  // namespace infill
