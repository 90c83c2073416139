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

/// A kernel from its release to its end, or a whole request.
struct SmUse {
  std::size_t tenant = 0;
  Interval time{};
  Micros needed{};  ///< Its part of N.
};

/// A GPU in virtual time: streams, lanes, copy engines and host costs in front of a `Chip`.
/// It runs `ModelWork`.
class ModelDevice final : public Device {
 public:
  explicit ModelDevice(const GpuSpec& gpu, const Conditions& conditions = {});
  ~ModelDevice() override;

  /// Gives a tenant that has joined a green context on these SMs.
  void open_lane(TenantId tenant, SmSpan sms) { lanes_.at(tenant) = sms; }

  /// Keeps the kernels that run during `window`, for `watched`.
  void watch(Interval window) { window_ = window; }
  [[nodiscard]] const std::vector<SmUse>& watched() const noexcept { return watched_; }

  /// Advances until there is something to `poll`, or until `limit`.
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
    std::size_t next = 0;  // Operations.
    std::size_t end = 0;
    Duration called{};  // When the host began the call that issues the next.
    bool is_uncut = false;
    bool narrow = false;
    float room = 1;
    Duration released{};  // Its latest kernel.
  };

  struct Stream {
    int priority = 0;
    Ring<QueuedSegment> segments{};
    Duration free_at{};
    Duration host_free_at{};  // A launching thread makes one call at a time.
  };

  struct Timer {
    enum class Action : std::uint8_t { start_operation, end_operation, issued, finished };

    Duration at{};
    std::uint64_t order = 0;  // Breaks ties, so that runs repeat exactly.
    Action action = Action::start_operation;
    std::size_t subject = 0;  // A stream for the first two, and a tenant for the others.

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
  std::vector<Stream> streams_{1};  // The shared one, and then one for each tenant.
  std::vector<std::size_t> stream_of_;
  std::vector<SmSpan> lanes_;
  int free_connections_ = 32;      // As the runtime asks for.
  Ring<std::size_t> unconnected_;  // Streams with work that wait for one.
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  std::uint64_t timers_set_ = 0;
  std::vector<DeviceEvent> events_;
  std::vector<std::size_t> ended_;
  std::map<std::tuple<const BlockTiming*, Footprint, int>, BlockTiming> shrunk_;
  Interval window_{};
  std::vector<SmUse> watched_;
  Duration now_{};
  std::array<Duration, 2> engine_free_at_{};  // A copy engine for each direction.
};

}  // namespace infill
