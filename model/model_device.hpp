#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "base/intervals.hpp"
#include "base/ring.hpp"
#include "model/model_tenant.hpp"
#include "model/noise.hpp"

namespace infill {

class Chip;

/// An `SmUse` records when a tenant used the SMs: for one kernel from its release to its end, or
/// for a whole request.
struct SmUse {
  std::size_t tenant = 0;
  Interval time{};
  Micros needed{};  ///< The time that the work would take if its needs were packed perfectly.
};

/// A `ModelDevice` simulates a GPU in virtual time. It models streams, lanes, copy engines and the
/// host's launch costs, and passes kernels to a `Chip`. Every `Work` that it is given must be a
/// `ModelWork`.
class ModelDevice final : public Device {
 public:
  explicit ModelDevice(const GpuSpec& gpu, const Conditions& conditions = {});
  ~ModelDevice() override;

  /// Gives the tenant a green context on `sms`. `bind` must have been called for the tenant.
  void open_lane(TenantId tenant, SmSpan sms) { tenants_.at(tenant).lane = sms; }

  /// Picks the noise of the tenant's kernels, and the errors of all curves. `subject` names the
  /// tenant, so that it gets the same noise in every mix.
  void seed(TenantId tenant, std::uint64_t seed, std::size_t subject) {
    tenants_.at(tenant).noise = Noise(seed_ = seed, subject);
  }

  /// Records the kernels and copies that overlap `window`, which `watched` then returns.
  void watch(Interval window) { window_ = window; }
  [[nodiscard]] const std::vector<SmUse>& watched() const noexcept { return watched_; }

  /// Advances virtual time until `poll` has an event to return, or until `limit`.
  void run_until(Duration limit);

  [[nodiscard]] Hardware hardware() const override { return hardware_; }
  [[nodiscard]] Duration now() const override { return now_; }
  void bind(TenantId tenant, Lane lane) override;
  void move_lane(TenantId tenant, SmSpan sms) noexcept override;
  std::exception_ptr launch(TenantId tenant, const Segment& segment) override;
  void poll(std::vector<DeviceEvent>& events) override;

  /// Is called when a tenant's narrow lane has moved, so that its graphs can be cut for the lane.
  std::function<void(TenantId, SmSpan)> on_lane_moved;

 private:
  struct QueuedSegment {
    TenantId tenant = 0;
    const ModelWork* work = nullptr;
    std::size_t step = 0;  // The step of the current operation, unless the graph runs uncut.
    std::size_t next = 0;  // The index of the current operation in `work`.
    std::size_t end = 0;   // The index after the segment's last operation.
    Duration called{};     // The time at which the host began the call that issues `next`.
    Duration recorded{};   // The time of the call that records the segment's end.
    bool is_uncut = false;
    bool narrow = false;
    Grant grant{};
    Duration released{};  // The time at which the stream released the current operation.
  };

  struct Stream {
    int priority = 0;
    Ring<QueuedSegment> segments{};
    Duration free_at{};           // The earliest time at which the next operation may start.
    bool awaits_closure = false;  // Whether the next operation has yet to be issued.
  };

  struct Tenant {
    std::size_t stream = 0;
    SmSpan lane{};
    Noise noise;
    Duration host_free_at{};  // The time at which the tenant's own thread can make a call.
    // The closure that the tenant's thread is running, and the index of its next operation.
    const Replay::Request* closure = nullptr;
    std::size_t next_issue = 0;
    Ring<Duration> issued_at{};  // The times at which operations that have not started were issued.
    // The index of the tenant's last entry in `watched_`.
    std::optional<std::size_t> last_watched{};
  };

  struct Timer {
    enum class Action : std::uint8_t { issue, start_operation, end_operation, issued, finished };

    Duration at{};
    std::uint64_t order = 0;  // This sequence number breaks ties, so that runs repeat exactly.
    Action action = Action::start_operation;
    // The stream of an operation, or the tenant of any other action.
    std::size_t subject = 0;

    friend auto operator<=>(const Timer&, const Timer&) = default;
  };

  void set_timer(Duration at, Timer::Action action, std::size_t subject);
  void fire(const Timer& timer);
  void start_closure(TenantId tenant, const Replay::Request& request, Duration at);
  void issue(TenantId tenant);
  [[nodiscard]] bool copies_for(const ModelWork& work) const noexcept;
  [[nodiscard]] Duration noticed_at(Duration end) const noexcept;
  void connect(std::size_t stream);
  void end_segment(std::size_t stream);
  void schedule_next(std::size_t stream);
  const BlockTiming& timing_of(const QueuedSegment& segment);
  const BlockTiming& range_timing(const BlockTiming& whole, std::int64_t blocks);
  [[nodiscard]] double curve_error(const QueuedSegment& segment, const BlockTiming& timing) const;
  void start_operation(std::size_t stream);
  void record_use(const SmUse& use);
  void end_operation(std::size_t stream);

  GpuSpec gpu_;
  Hardware hardware_;
  Conditions conditions_;
  const HostCosts& costs_ = conditions_.costs;
  std::uint64_t seed_ = 0;
  std::unique_ptr<Chip> chip_;
  std::vector<Stream> streams_{1};  // The shared stream, followed by one for each tenant.
  std::vector<Tenant> tenants_;
  Duration dispatcher_free_at_{};  // The time at which the scheduler can make its next call.
  Duration locks_free_at_{};       // The time at which a closure can take the process's locks.
  Duration last_activity_{};       // The time at which a segment was last launched or seen to end.
  // The free hardware queues (CUDA_DEVICE_MAX_CONNECTIONS). The runtime asks the driver for 32.
  int free_connections_ = 32;
  Ring<std::size_t> unconnected_;  // The streams that have work and wait for a connection.
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  std::uint64_t timers_set_ = 0;
  std::vector<DeviceEvent> events_;
  std::vector<std::size_t> ended_;
  // Caches the timings of shrunk elastic kernels, by natural timing, launch and number of SMs.
  std::map<std::tuple<const BlockTiming*, Footprint, int>, BlockTiming> shrunk_;
  // Caches the timings of ranges of elastic kernels, by natural timing and number of blocks.
  std::map<std::pair<const BlockTiming*, std::int64_t>, BlockTiming> ranges_;
  Interval window_{};
  std::vector<SmUse> watched_;
  Duration now_{};
  // The times at which the upload engine and the download engine are free.
  std::array<Duration, 2> engine_free_at_{};
};

}  // namespace infill
