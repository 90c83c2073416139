#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/cuda/cuda_work.hpp"
#include "runtime/cuda/green.hpp"
#include "runtime/cuda/launch_errors.hpp"
#include "runtime/threads/worker.hpp"

namespace infill {

/// Holds one tenant's streams on a card, and its segments in flight, each followed by an event. The
/// primary context must be current for all members, including the destructor.
///
/// A segment is first booked, and later issued, which means that the calls to the driver are made.
/// Issuing takes three steps: `claim`, `issue` and `settle`. Only `issue` runs without the
/// scheduler's lock, and it touches nothing but the claimed segment.
class CudaTenant {
 public:
  /// `worker` runs the tenant's closures. `green` is its narrow lane, or null, and no other tenant
  /// may use that green context. `warn` is told when a kept stream cannot change its priority.
  CudaTenant(const TenantHeap& heap, const GpuSpec& gpu, Worker& worker,
             std::shared_ptr<const GreenContext> green,
             std::function<void(const std::string&)> warn, TakeError take_error)
      : heap_(heap),
        gpu_(gpu),
        worker_(worker),
        warn_(std::move(warn)),
        take_error_(take_error),
        green_(std::move(green)) {}

  /// Creates the tenant's streams at `cuda_priority`. If `shared` is not null, it serves as the
  /// stream for the whole device.
  /// @throws CudaError, in which case the old streams are kept.
  void bind(int cuda_priority, CUstream shared);

  /// A stream, and an owner that keeps it alive. The owner must be dropped with the context
  /// current.
  struct KeptStream {
    CUstream stream = nullptr;
    std::shared_ptr<const void> owner{};
  };

  /// Returns the stream of one lane. From now on, `bind` changes that stream's priority instead of
  /// replacing the stream.
  [[nodiscard]] KeptStream keep_stream(bool narrow);

  /// Holds a narrow lane that is not in use. Its members are destroyed from last to first, as the
  /// driver requires. Without a green context, it stands for no lane.
  struct NarrowLane {
    std::shared_ptr<const GreenContext> green{};
    std::shared_ptr<const OwnedStream> stream{};
    int cuda_priority = 0;  ///< The stream's.
    std::vector<OwnedEvent> events{};
  };

  /// Keeps `lane` for `use_staged_lane`. Returns the lane that was kept before, so that the caller
  /// can destroy it without the scheduler's lock.
  [[nodiscard]] NarrowLane stage_lane(NarrowLane lane) noexcept;
  /// Replaces the narrow lane with the staged one. The tenant must be idle.
  void use_staged_lane() noexcept;
  /// Returns the lane that `use_staged_lane` replaced, if it is still here.
  [[nodiscard]] NarrowLane take_old_lane() noexcept;

  [[nodiscard]] int cuda_priority() const noexcept { return cuda_priority_; }

  /// While a segment is claimed, the driver cannot be asked. The result is then true, and `claim`
  /// later moves the segment to the whole device if it does not fit.
  [[nodiscard]] bool fits_lane(const Segment& segment) const;

  /// Books a segment behind the earlier ones. `order` is its place among all tenants' bookings.
  /// A closure goes to the worker as soon as it is next. On the stream that all tenants share, the
  /// segment is issued at once, to keep that stream in order, and any error is returned.
  [[nodiscard]] std::exception_ptr book(const Segment& segment, std::uint64_t order);

  /// Returns the number of booked segments whose issuing has not been settled.
  [[nodiscard]] std::size_t unissued() const noexcept { return in_flight_.size() - issued_; }
  /// Returns whether a booked segment may be claimed now.
  [[nodiscard]] bool can_claim() const noexcept;
  /// Returns the `order` of the segment that `claim` would take.
  [[nodiscard]] std::uint64_t next_order() const noexcept { return in_flight_[issued_].order; }

  /// Reserves the oldest booked segment, and the green context, for the calling thread.
  void claim();
  /// Launches the claimed segment. An error arrives with the segment's `finished` event.
  void issue() noexcept;
  /// Gives up the claim, so that the segment is polled and the next one can be claimed.
  void settle();

  /// Appends the events since the last call, labelled with the tenant's `id`.
  void poll(TenantId id, std::vector<DeviceEvent>& events);

  [[nodiscard]] bool is_idle() const noexcept { return in_flight_.empty(); }

 private:
  // Holds one lane's stream, and reusable events that belong to the stream's context.
  struct LaneStream {
    std::shared_ptr<const OwnedStream> own{};  // Null for the stream that all tenants share.
    CUstream stream = nullptr;
    bool is_kept = false;
    std::vector<OwnedEvent> spare_events{};
  };

  struct LaunchedSegment {
    Segment segment{};
    std::uint64_t order = 0;
    bool must_check_lane = false;  // Whether `fits_lane` could not ask the driver.
    // The end of the previous segment, if that is still in flight on the other lane.
    CUevent earlier = nullptr;
    OwnedEvent end{};
    bool is_recorded = false;  // Whether `end` has been recorded behind the segment.
    int failed_queries = 0;
    std::exception_ptr error{};
    // The request, if this is its last segment and its deliveries have yet to begin.
    const CudaWork* to_deliver = nullptr;
  };

  [[nodiscard]] LaneStream& lane_stream(bool narrow) noexcept { return narrow ? narrow_ : whole_; }
  LaunchedSegment& take_next();
  void prepare_stream(LaunchedSegment& launched) noexcept;
  void start_closure_if_next();
  template <class Issue>
  void issue_and_record(LaunchedSegment& launched, Issue issue) noexcept;
  void run_closure(const CudaWork& work);
  [[nodiscard]] bool can_poll_oldest() const noexcept;
  bool has_ended(LaunchedSegment& launched);
  bool has_delivered(LaunchedSegment& launched);

  const TenantHeap& heap_;
  const GpuSpec& gpu_;
  Worker& worker_;
  std::function<void(const std::string&)> warn_;
  TakeError take_error_;
  // The green context is declared before its streams and events, so that it outlives them.
  std::shared_ptr<const GreenContext> green_;
  LaneStream whole_;
  LaneStream narrow_;
  int cuda_priority_ = 0;
  NarrowLane other_lane_;  // The staged lane or, once that is in use, the one that it replaced.
  bool has_staged_lane_ = false;
  Ring<LaunchedSegment> in_flight_;
  std::size_t issued_ = 0;  // The first so many segments in flight have been issued.

  // A claimed segment is moved here, because the ring may grow while the segment is being issued.
  LaunchedSegment claimed_;
  bool is_claimed_ = false;

  // The segment whose closure is being issued, or null. Nothing is launched behind a closure until
  // it returns, so the segment is the last in the ring and does not move. The worker owns the
  // segment while `issuing_` is set.
  LaunchedSegment* closure_segment_ = nullptr;
  std::atomic<bool> issuing_ = false;

  // Makes large deliveries. `worker_` cannot, as it may be in a later closure that waits for them.
  std::atomic<bool> is_delivering_ = false;
  Worker deliverer_;
};

}  // namespace infill
