#pragma once

#include <memory>
#include <vector>

#include <infill/tenant.hpp>

#include "runtime/graph/plan.hpp"
#include "runtime/scheduler/ticket_state.hpp"

namespace infill {

/// A `CudaWork` is one request on a card: a list of kernels, a graph, or a closure.
struct CudaWork final : Work {
  /// Clears the work, which may run a user's destructors, and returns it to a pool for reuse.
  struct Recycle {
    void operator()(CudaWork* work) const noexcept;
  };
  using Pointer = std::unique_ptr<CudaWork, Recycle>;

  [[nodiscard]] static Pointer make();

  void add_step(std::shared_ptr<WorkEstimate> step);

  void revise() const override;
  void observe(std::size_t first, std::size_t count, Duration time, bool alone) const override;
  void account(const Segment& segment, const SegmentTime& time) const override;

  /// Returns how long the completed request would take if launched directly and uncut. The result
  /// never exceeds the time for which the request was under way. If no time alone is known, the
  /// result is the request's share of the busy time, so that the request reports no saving.
  ///
  /// Call this once for each request, in the tenant's order, always with the same `unclaimed`. That
  /// variable carries over the measured time that the previous request did not claim.
  [[nodiscard]] Duration time_alone(Duration& unclaimed) const;

  /// Launches a segment on `stream`, which has `sms` SMs. The work must not be a closure.
  /// @throws CudaError
  void launch(const Segment& segment, CUstream stream, int sms, const GpuSpec& gpu) const;

  [[nodiscard]] bool holds_user_objects() const noexcept { return is_closure || plan != nullptr; }

  std::shared_ptr<TicketState> ticket;
  /// The estimate for each step. A graph keeps its estimates in `plan` instead.
  std::vector<std::shared_ptr<WorkEstimate>> estimates;
  std::vector<KernelLaunch> kernels;

  Closure closure;

  std::shared_ptr<const GraphPlan> plan;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  CUevent ready = nullptr;
  std::shared_ptr<const void> owner;

 private:
  [[nodiscard]] std::optional<Duration> known_time_alone() const;

  mutable SegmentTime spent_{.alone = true};  // The sum over the segments that have ended.
  // Whether the request ran as one segment, unshrunk, on the whole device.
  mutable bool ran_directly_ = false;
};

}  // namespace infill
