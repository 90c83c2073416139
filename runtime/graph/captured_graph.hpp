#pragma once

#include <memory>
#include <mutex>

#include "runtime/graph/plan.hpp"

namespace infill {

/// Implements a `Graph` by holding its latest plan, which a warm-up may replace.
class CapturedGraph {
 public:
  explicit CapturedGraph(std::shared_ptr<const GraphPlan> plan) : plan_(std::move(plan)) {}

  [[nodiscard]] std::shared_ptr<const GraphPlan> plan() const {
    const std::scoped_lock lock(mutex_);
    return plan_;
  }

  void replace(std::shared_ptr<const GraphPlan> plan) {
    const std::scoped_lock lock(mutex_);
    plan_.swap(plan);  // The old plan is destroyed after the lock is released.
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const GraphPlan> plan_;
};

}  // namespace infill
