#pragma once

#include "bench/platform/platform.hpp"

namespace infill {

/// A `SlicedCard` models a card that processes share without MPS. It goes to each process that has
/// work queued on it, in round-robin order.
///
/// A process has three members. `ready_at()` returns the time from which its next operation can
/// run, or the latest time if it has none. `time_left()` returns what remains of that operation.
/// `run(time, now)` runs it for `time`, until `now`, and if that ends a request, returns when the
/// request was submitted.
class SlicedCard {
 public:
  explicit SlicedCard(const HostCosts& costs) : costs_(costs) {}

  [[nodiscard]] Duration now() const noexcept { return now_; }

  /// Goes on to the card's next event, or to `limit` if that is sooner. Returns the request that
  /// ends then, if one does.
  template <class Processes>
  std::optional<Executor::End> step(Processes& processes, Duration limit) {
    if (now_ < switched_at_) {
      now_ = std::min(switched_at_, limit);
    } else if (!resident_ || !keeps_card(processes[*resident_].ready_at())) {
      pass_card(processes, limit);
    } else if (auto& process = processes[*resident_]; process.ready_at() > now_) {
      now_ = std::min(process.ready_at(), limit);
    } else {
      const Duration time = std::min({process.time_left(), slice_ends_ - now_, limit - now_});
      now_ += time;
      if (const std::optional<Duration> submitted = process.run(time, now_))
        return Executor::End{*resident_, *submitted, now_ + costs_.completion_delay};
    }
    return std::nullopt;
  }

 private:
  // A process whose next launch is already on its way does not count as idle.
  [[nodiscard]] bool keeps_card(Duration ready_at) const noexcept {
    return now_ < slice_ends_ && ready_at <= now_ + costs_.launch_latency;
  }

  // Starts the turn of the next process that is ready. If none is, waits for one until `limit`.
  template <class Processes>
  void pass_card(const Processes& processes, Duration limit) {
    const std::size_t first = resident_ ? *resident_ + 1 : 0;
    for (std::size_t i = first; i < first + processes.size(); ++i) {
      const std::size_t next = i % processes.size();
      limit = std::min(limit, processes[next].ready_at());
      if (limit > now_) continue;
      switched_at_ = now_ + (resident_ && resident_ != next ? costs_.process_switch : Duration{});
      slice_ends_ = switched_at_ + costs_.time_slice;
      resident_ = next;
      return;
    }
    now_ = limit;
    slice_ends_ = {};
  }

  HostCosts costs_;
  std::optional<std::size_t> resident_;  // The process that has the card, or had it last.
  Duration now_{};
  Duration switched_at_{};
  Duration slice_ends_{};
};

}  // namespace infill
