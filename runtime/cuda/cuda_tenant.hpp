#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/cuda/cuda_work.hpp"
#include "runtime/cuda/green.hpp"
#include "runtime/threads/worker.hpp"

namespace infill {

/// One tenant's side of a card: its streams, and its segments in flight with an event behind each.
/// All members, the destructor too, want the primary context current.
class CudaTenant {
 public:
  /// `worker` runs its closures. `green` is its narrow lane, if it has one, and is its alone.
  CudaTenant(CUcontext primary, const GpuSpec& gpu, Worker& worker,
             std::shared_ptr<const GreenContext> green)
      : primary_(primary), gpu_(gpu), worker_(worker), green_(std::move(green)) {}

  /// New streams of that priority, or else `shared`.
  /// @throws CudaError, and then keeps the old ones.
  void bind(int cuda_priority, CUstream shared);

  [[nodiscard]] bool fits_lane(const Segment& segment) const;
  [[nodiscard]] std::exception_ptr launch(const Segment& segment);

  /// Appends what has happened, as that of tenant `id`.
  void poll(TenantId id, std::vector<DeviceEvent>& events);

  [[nodiscard]] bool is_idle() const noexcept { return in_flight_.empty(); }

 private:
  // A stream, and spare events of its context.
  struct LaneStream {
    OwnedStream own{};
    CUstream stream = nullptr;
    std::vector<OwnedEvent> spare_events{};
  };

  struct LaunchedSegment {
    bool narrow = false;
    OwnedEvent end{};
    bool is_recorded = false;  // `end` is on the stream, behind the segment.
    int failed_queries = 0;
    std::exception_ptr error{};
  };

  [[nodiscard]] LaneStream& lane_stream(bool narrow) noexcept { return narrow ? narrow_ : whole_; }
  template <class Issue>
  void issue_and_record(LaunchedSegment& launched, Issue issue) noexcept;
  void run_closure(const CudaWork& work);
  bool has_ended(LaunchedSegment& launched);

  CUcontext primary_;
  const GpuSpec& gpu_;
  Worker& worker_;
  std::shared_ptr<const GreenContext> green_;  // Before its streams and events, to outlast them.
  LaneStream whole_;
  LaneStream narrow_;
  Ring<LaunchedSegment> in_flight_;

  // Nothing is launched behind a closure until it returns, so its flight is the last and stays
  // where it is. The worker owns that flight while `issuing_` is set.
  LaunchedSegment* closure_segment_ = nullptr;
  std::atomic<bool> issuing_ = false;
};

}  // namespace infill
