#pragma once

#include <array>
#include <map>
#include <memory>
#include <queue>
#include <vector>

#include "base/intervals.hpp"
#include "base/ring.hpp"
#include "model/model_work.hpp"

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
  void open_lane(TenantId tenant, SmSpan sms) { lanes_.at(tenant) = sms; }

  /// Records the kernels and copies that overlap `window`, which `watched` then returns.
  void watch(Interval window) { window_ = window; }
  [[nodiscard]] const std::vector<SmUse>& watched() const noexcept { return watched_; }

  /// Advances virtual time until `poll` has an event to return, or until `limit`.
  void run_until(Duration limit);

  [[nodiscard]] Hardware hardware() const override { return hardware_; }
  [[nodiscard]] Duration now() const override { return now_; }
  void bind(TenantId tenant, Lane lane) override;
  std::exception_ptr launch(TenantId tenant, const Segment& segment) override;
  void poll(std::vector<DeviceEvent>& events) override;

 private:
  struct QueuedSegment {
    TenantId tenant = 0;
    const ModelWork* work = nullptr;
    std::size_t next = 0;  // The index of the current operation in `work`.
    std::size_t end = 0;   // The index after the segment's last operation.
    Duration called{};     // The time at which the host began the call that issues `next`.
    bool is_uncut = false;
    bool narrow = false;
    float room = 1;       // The fraction of each SM to which elastic kernels shrink.
    Duration released{};  // The time at which the stream released the current operation.
  };

  struct Stream {
    int priority = 0;
    Ring<QueuedSegment> segments{};
    Duration free_at{};  // The earliest time at which the next operation may start.
    // The time at which the launching thread is free. The thread makes one call at a time.
    Duration host_free_at{};
  };

  struct Timer {
    enum class Action : std::uint8_t { start_operation, end_operation, issued, finished };

    Duration at{};
    std::uint64_t order = 0;  // This sequence number breaks ties, so that runs repeat exactly.
    Action action = Action::start_operation;
    // The stream of an operation, or the tenant of an `issued` or `finished` event.
    std::size_t subject = 0;

    friend auto operator<=>(const Timer&, const Timer&) = default;
  };

  void set_timer(Duration at, Timer::Action action, std::size_t subject);
  void fire(const Timer& timer);
  void connect(std::size_t stream);
  void end_segment(std::size_t stream);
  void schedule_next(std::size_t stream);
  const BlockTiming& timing_of(const QueuedSegment& segment);
  void start_operation(std::size_t stream);
  void end_operation(std::size_t stream);

  GpuSpec gpu_;
  Hardware hardware_;
  HostCosts costs_;
  bool has_one_launcher_;
  std::unique_ptr<Chip> chip_;
  std::vector<Stream> streams_{1};  // The shared stream, followed by one for each tenant.
  std::vector<std::size_t> stream_of_;
  std::vector<SmSpan> lanes_;
  // The free hardware queues (CUDA_DEVICE_MAX_CONNECTIONS). The runtime asks the driver for 32.
  int free_connections_ = 32;
  Ring<std::size_t> unconnected_;  // The streams that have work and wait for a connection.
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  std::uint64_t timers_set_ = 0;
  std::vector<DeviceEvent> events_;
  std::vector<std::size_t> ended_;
  // Caches the timings of shrunk elastic kernels, by natural timing, launch and number of SMs.
  std::map<std::tuple<const BlockTiming*, Footprint, int>, BlockTiming> shrunk_;
  Interval window_{};
  std::vector<SmUse> watched_;
  Duration now_{};
  // The times at which the upload engine and the download engine are free.
  std::array<Duration, 2> engine_free_at_{};
};

}  // namespace infill
