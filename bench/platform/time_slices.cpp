#include "bench/platform/time_slices.hpp"

#include <deque>

#include <fmt/format.h>

#include "base/units.hpp"

namespace infill {
namespace {

// Gives the card to each participant that has work, in round-robin order.
class TimeSlices final : public Executor {
 public:
  TimeSlices(const Platform& platform, std::span<const Participant> participants,
             const HostCosts& costs)
      : platform_(platform),
        participants_(participants.begin(), participants.end()),
        costs_(costs),
        queues_(participants.size()) {}

  [[nodiscard]] Duration now() const override { return now_; }

  void submit(std::size_t participant, std::size_t request) override {
    if (turns_.empty()) ready_at_ = now_ + costs_.launch_latency;
    if (queues_[participant].empty()) turns_.push_back(participant);
    queues_[participant].push_back(
        {now_, platform_.time_alone(participants_[participant].tenant, request)});
    if (turns_.size() == 1 && queues_[participant].size() == 1) begin_turn();
  }

  void advance(Duration limit, std::vector<End>& ended) override {
    while (!turns_.empty() && std::max(now_, ready_at_) < limit) {
      now_ = std::max(now_, ready_at_);
      std::deque<Job>& queue = queues_[turns_.front()];
      const Duration step = std::min({queue.front().left, slice_ends_ - now_, limit - now_});
      now_ += step;
      queue.front().left -= step;
      const bool has_ended = queue.front().left == Duration{};
      if (has_ended) {
        ended.push_back({turns_.front(), queue.front().submitted, now_ + costs_.completion_delay});
        queue.pop_front();
      }
      if (queue.empty() || now_ == slice_ends_) {
        if (!queue.empty()) turns_.push_back(turns_.front());
        turns_.pop_front();
        if (!turns_.empty()) begin_turn();
      }
      if (has_ended) return;
    }
    now_ = std::max(now_, limit);
  }

 private:
  struct Job {
    Duration submitted;
    Duration left;
  };

  void begin_turn() {
    ready_at_ = std::max(ready_at_, now_);
    if (resident_ && resident_ != turns_.front()) ready_at_ += costs_.process_switch;
    resident_ = turns_.front();
    slice_ends_ = ready_at_ + costs_.time_slice;
  }

  const Platform& platform_;
  std::vector<Participant> participants_;
  HostCosts costs_;
  std::vector<std::deque<Job>> queues_;
  // The participants that have work, in the order of their turns. The first one has the card.
  std::deque<std::size_t> turns_;
  // The participant that had the card last. Changing to another costs a process switch.
  std::optional<std::size_t> resident_;
  Duration now_{};
  Duration ready_at_{};
  Duration slice_ends_{};
};

}  // namespace

std::unique_ptr<Executor> model_time_slices(const Platform& platform,
                                            std::span<const Participant> participants,
                                            const HostCosts& costs) {
  return std::make_unique<TimeSlices>(platform, participants, costs);
}

std::string describe_time_slices(const HostCosts& costs) {
  return fmt::format("time slices of {}, and {} to switch processes (unconfirmed)",
                     format_time(costs.time_slice), format_time(costs.process_switch));
}

}  // namespace infill
