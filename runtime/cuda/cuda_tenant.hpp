#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/cuda/cuda_work.hpp"
#include "runtime/cuda/green.hpp"
#include "runtime/threads/worker.hpp"

namespace infill {

/// Holds one tenant's streams on a card, and its segments in flight, each followed by an event. The
/// primary context must be current for all members, including the destructor.
class CudaTenant {
 public:
  /// `worker` runs the tenant's closures. `green` is its narrow lane, or null, and no other tenant
  /// may use that green context.
  CudaTenant(CUcontext primary, const GpuSpec& gpu, Worker& worker,
             std::shared_ptr<const GreenContext> green)
      : primary_(primary), gpu_(gpu), worker_(worker), green_(std::move(green)) {}

  /// Creates the tenant's streams at `cuda_priority`. If `shared` is not null, it serves as the
  /// stream for the whole device.
  /// @throws CudaError, in which case the old streams are kept.
  void bind(int cuda_priority, CUstream shared);

  [[nodiscard]] bool fits_lane(const Segment& segment) const;
  [[nodiscard]] std::exception_ptr launch(const Segment& segment);

  /// Appends the events since the last call, labelled with the tenant's `id`.
  void poll(TenantId id, std::vector<DeviceEvent>& events);

  [[nodiscard]] bool is_idle() const noexcept { return in_flight_.empty(); }

 private:
  // Holds one lane's stream, and reusable events that belong to the stream's context.
  struct LaneStream {
    OwnedStream own{};
    CUstream stream = nullptr;
    std::vector<OwnedEvent> spare_events{};
  };

  struct LaunchedSegment {
    bool narrow = false;
    OwnedEvent end{};
    bool is_recorded = false;  // Whether `end` has been recorded behind the segment.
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
  // The green context is declared before its streams and events, so that it outlives them.
  std::shared_ptr<const GreenContext> green_;
  LaneStream whole_;
  LaneStream narrow_;
  Ring<LaunchedSegment> in_flight_;

  // The segment whose closure is being issued, or null. Nothing is launched behind a closure until
  // it returns, so the segment is the last in the ring and does not move. The worker owns the
  // segment while `issuing_` is set.
  LaunchedSegment* closure_segment_ = nullptr;
  std::atomic<bool> issuing_ = false;
};

}  // namespace infill
