#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <limits>
#include <vector>

#include "packer/policy.hpp"

namespace infill {

struct Segment;

/// The time for which a segment was the oldest that its tenant had in flight.
struct SegmentTime {
  Duration total{};
  /// Its part of the device's busy time. Tenants that run at once divide that equally.
  Duration share{};
  bool alone = false;  ///< No other tenant had anything in flight.
};

/// A request as the dispatcher sees it. Each device extends it with what it needs to run it.
struct Work {
  virtual ~Work() = default;

  /// Brings the steps up to date with what has been observed since the work was submitted.
  virtual void revise() const {}

  /// The steps took `time`, `alone` on the device or beside other work.
  virtual void observe(std::size_t /*first*/, std::size_t /*count*/, Duration /*time*/,
                       bool /*alone*/) const {}

  /// Is called for every segment that ends, so that the request can account for its time.
  virtual void account(const Segment& /*segment*/, const SegmentTime& /*time*/) const {}

  mutable std::vector<Demand> steps;  ///< Never empty.
  bool is_closure = false;            ///< Then there is one step, issued from another thread.
  bool is_ours = false;  ///< It is none of the tenant's requests, and so in no statistic.
};

/// A run of one request's steps, and how they are launched.
struct Segment {
  const Work* work = nullptr;
  std::size_t first = 0;
  std::size_t count = 0;
  bool narrow = false;  ///< On the tenant's narrow lane, and not on the whole device.
  float room = 1;       ///< As in `Decision`.

  [[nodiscard]] std::span<const Demand> steps() const noexcept {
    return std::span(work->steps).subspan(first, count);
  }

  /// Whether it is a whole graph on the whole device, and so needs none of the pieces.
  [[nodiscard]] bool is_uncut() const noexcept {
    return count == work->steps.size() && work->steps[0].in_graph && !narrow;
  }

  /// Of kernels, or of graphs.
  [[nodiscard]] std::size_t launches() const noexcept {
    if (is_uncut()) return 1;
    return static_cast<std::size_t>(std::ranges::count(steps(), false, &Demand::joins_next));
  }
};

struct DeviceEvent {
  enum class Kind : std::uint8_t {
    issued,    ///< The tenant's closure has returned.
    finished,  ///< The tenant's oldest segment has ended.
  };

  Kind kind = Kind::finished;
  TenantId tenant = 0;
  std::exception_ptr error{};
};

/// A GPU, or a model of one. One thread at a time may call it, and no call waits for the GPU.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual Hardware hardware() const = 0;
  [[nodiscard]] virtual Duration now() const = 0;

  /// A tenant with this many launches in flight must wait, or else `launch` might.
  [[nodiscard]] virtual std::size_t max_launches_in_flight() const {
    return std::numeric_limits<std::size_t>::max();
  }

  /// Gives the tenant, which has nothing in flight, its streams on `lane`. If this throws, the
  /// tenant keeps those that it had.
  virtual void bind(TenantId tenant, Lane lane) = 0;

  /// The device's own say on a segment whose footprints allow the tenant's narrow lane.
  [[nodiscard]] virtual bool fits_lane(TenantId /*tenant*/, const Segment& /*segment*/) {
    return true;
  }

  /// The segment runs after the tenant's earlier ones, and its work outlives it. A `finished` event
  /// always follows, even when an error is returned, since part of it may be running. After an
  /// error the tenant launches nothing until it has nothing in flight.
  [[nodiscard]] virtual std::exception_ptr launch(TenantId tenant, const Segment& segment) = 0;

  /// Appends what has happened since the last call.
  virtual void poll(std::vector<DeviceEvent>& events) = 0;
};

}  // namespace infill
