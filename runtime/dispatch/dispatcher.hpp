#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "base/ring.hpp"
#include "packer/policy.hpp"
#include "runtime/dispatch/device.hpp"
#include "runtime/dispatch/usage_meter.hpp"

namespace infill {

/// Keeps the tenants' queues, and carries out a policy's decisions on a device. It has no thread
/// and no lock: `Scheduler` drives it on a card, and the harness drives it on the model. Once its
/// queues have grown to their length, only joining and leaving allocate.
class Dispatcher {
 public:
  /// Every request ends in exactly one of these. Those of a tenant that started end in the order
  /// of submission.
  struct Completion {
    TenantId tenant = 0;
    const Work* work = nullptr;
    Duration submitted{};
    std::optional<Duration> started{};
    Duration finished{};
    std::exception_ptr error{};
  };
  using Completions = std::vector<Completion>;

  /// How a tenant's segments were launched.
  struct Tally {
    std::int64_t segments = 0;
    std::int64_t narrow = 0;
    std::int64_t shrunk = 0;
    Duration held{};  ///< With work waiting, and none in flight.
  };

  /// Of a tenant's oldest segment in flight.
  struct Progress {
    Duration since{};
    Duration expected{};  ///< 0 when unknown.
  };

  Dispatcher(Device& device, std::unique_ptr<Policy> policy);

  [[nodiscard]] Duration piece_length() const noexcept { return policy_->piece_length(); }

  /// Lets the policy give narrow lanes to tenants that are about to join together. Any thread
  /// may call this and `piece_length`.
  void partition_sms(std::span<TenantConfig> joining) const {
    if (!joining.empty()) policy_->partition_sms(joining, hardware_);
  }

  /// The id that the next tenant gets.
  [[nodiscard]] TenantId free_id() const noexcept;

  /// If this throws, nothing has changed.
  TenantId add_tenant(const TenantConfig& config);

  /// All its requests must have ended.
  void remove_tenant(TenantId id);

  /// Queues a request, and returns its place among all submissions. `work` must last until the
  /// request's completion. Nothing is launched before `dispatch`.
  std::uint64_t submit(TenantId id, const Work& work);

  /// Ends the request with `error`, unless it has started. Returns whether it did. Wherever the
  /// request is in its queue, that takes a binary search and, on average, constant time.
  bool cancel(TenantId id, std::uint64_t sequence, const std::exception_ptr& error,
              Completions& completions);

  /// Likewise for all the tenant's requests.
  void cancel_all(TenantId id, const std::exception_ptr& error, Completions& completions);

  /// The same, and a request that has started launches no more: it ends with `error` as soon as it
  /// has nothing in flight.
  void abort(TenantId id, const std::exception_ptr& error, Completions& completions);

  /// Takes in the device's events, and appends the requests that they end.
  void collect(Completions& completions);

  /// Launches all that the policy lets go.
  void dispatch();

  /// When to call `dispatch` again, even if nothing has happened.
  [[nodiscard]] Duration retry_at() const noexcept { return retry_at_; }

  /// When a segment was last launched or seen to end.
  [[nodiscard]] Duration last_activity() const noexcept { return last_activity_; }

  [[nodiscard]] bool idle() const noexcept { return unfinished_ == 0; }
  [[nodiscard]] std::size_t unfinished(TenantId id) const {
    return queues_[id].requests.size() - queues_[id].holes;
  }
  /// Returns what is known so far of the tenant's unfinished requests, oldest first.
  [[nodiscard]] Completions unfinished_requests(TenantId id) const;

  /// Frees the memory of queues that a peak has left far longer than they need to be.
  void shrink_queues();

  [[nodiscard]] Lane lane(TenantId id) const { return queues_[id].lane; }
  [[nodiscard]] Tally tally(TenantId id) const { return queues_[id].tally; }
  [[nodiscard]] std::optional<Progress> progress(TenantId id) const;

  /// Up to the last launch, end or `update_usage`.
  [[nodiscard]] const UsageMeter& usage() const noexcept { return usage_; }
  void update_usage() { usage_.advance(device_.now()); }

 private:
  struct Request {
    std::uint64_t sequence = 0;
    Completion outcome;
    std::size_t launched = 0;  // Steps; all of them once it has failed.
    int in_flight = 0;         // Segments.
    Duration unlaunched{};
    Duration left{};  // Its part of the backlog.

    // A request that ends in the middle of its queue leaves a hole, which keeps its sequence.
    [[nodiscard]] bool is_hole() const noexcept { return outcome.work == nullptr; }
  };

  struct Queue {
    void close_holes();

    Ring<Request> requests;  // In order of sequence. Neither the first nor the last is a hole.
    std::size_t holes = 0;
    std::size_t next = 0;  // The first request with steps left to launch.
    Ring<Segment> segments;
    std::size_t launches_in_flight = 0;
    bool must_drain = false;  // After an error.
    Lane lane;
    Lane wanted;  // Taken up once nothing is in flight.
    Tally tally;

    // Of the oldest segment.
    Duration since{};                                // Without one: when the last ended.
    std::optional<std::uint64_t> overlaps_at_start;  // `overlaps_` then, if it started alone.
    std::uint64_t queued_in_poll = 0;                // If it started behind another; else 0.
  };

  void reassign_lanes();
  void launch(const Decision& decision, Duration now);
  void start_segment(TenantId id, Duration now);
  void finish_segment(const DeviceEvent& event, Duration now, Completions& completions);
  void end_request(TenantId id, std::size_t index, Completions& completions);
  void refresh(TenantId id);

  Device& device_;
  Hardware hardware_;
  std::size_t max_launches_in_flight_;
  std::unique_ptr<Policy> policy_;
  std::vector<Queue> queues_;
  std::vector<TenantView> views_;
  std::vector<DeviceEvent> events_;
  UsageMeter usage_;
  std::uint64_t submitted_ = 0;
  std::size_t unfinished_ = 0;
  std::uint64_t polls_ = 0;
  std::uint64_t overlaps_ = 0;  // How often a segment has started beside another tenant's.
  Duration last_activity_{};
  Duration retry_at_ = Duration::max();
  bool changed_ = false;  // Since the policy last declined.
};

}  // namespace infill
