#pragma once

#include <memory>
#include <vector>

#include <infill/tenant.hpp>

#include "runtime/graph/plan.hpp"
#include "runtime/scheduler/ticket_state.hpp"

namespace infill {

/// A request on a card: kernels, a graph, or a closure.
struct CudaWork final : Work {
  /// Empties it, which may run a user's destructors, and keeps it for reuse.
  struct Recycle {
    void operator()(CudaWork* work) const noexcept;
  };
  using Pointer = std::unique_ptr<CudaWork, Recycle>;

  [[nodiscard]] static Pointer make();

  void add_step(std::shared_ptr<WorkEstimate> step);

  void revise() const override;
  void observe(std::size_t first, std::size_t count, Duration time, bool alone) const override;
  void account(const Segment& segment, const SegmentTime& time) const override;

  /// Returns how long the completed request would take if launched directly and uncut. That is
  /// never more than its time under way. Where no time alone is known, it is the request's share of
  /// the busy time, so that it saves nothing. Call it once, in the tenant's order, with the same
  /// `unclaimed`.
  [[nodiscard]] Duration time_alone(Duration& unclaimed) const;

  /// Of one that is no closure.
  /// @throws CudaError
  void launch(const Segment& segment, CUstream stream, int sms, const GpuSpec& gpu) const;

  [[nodiscard]] bool holds_user_objects() const noexcept { return is_closure || plan != nullptr; }

  std::shared_ptr<TicketState> ticket;
  std::vector<std::shared_ptr<WorkEstimate>>
      estimates;  ///< One for each step, unless it has a plan.
  std::vector<KernelLaunch> kernels;

  Closure closure;

  std::shared_ptr<const GraphPlan> plan;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  CUevent ready = nullptr;
  std::shared_ptr<const void> owner;

 private:
  [[nodiscard]] std::optional<Duration> known_time_alone() const;

  mutable SegmentTime spent_{.alone = true};  // It sums the segments that have ended.
  mutable bool ran_directly_ = false;         // It was one segment, unchanged, on the whole device.
};

}  // namespace infill
