#include "bench/platform/time_slices.hpp"

#include <deque>

#include <fmt/format.h>

#include "base/units.hpp"
#include "bench/platform/sliced_card.hpp"
#include "model/noise.hpp"

namespace infill {
namespace {

// A `Process` holds one tenant's requests. Its host thread issues their operations whether or not
// the process has the card, so they pile up until its turn.
class Process {
 public:
  Process(std::size_t tenant, const Replay& replay, const Conditions& conditions)
      : tenant_(tenant), replay_(replay), conditions_(conditions) {}

  void seed(std::uint64_t seed) { noise_ = Noise(seed, tenant_); }

  void submit(std::size_t index, Duration now) {
    const Replay::Request& request = replay_.requests().at(index);
    jobs_.push_back({&request, now, now});
    if (jobs_.size() == 1) begin_operation();
  }

  // Returns the time from which the next operation can run, or the latest time without one.
  [[nodiscard]] Duration ready_at() const noexcept {
    if (jobs_.empty()) return Duration::max();
    const Job& job = jobs_.front();
    return job.host_start + conditions_.costs.launch_latency +
           (is_eager() ? job.request->operations[next_].offset : Duration{});
  }

  [[nodiscard]] Duration time_left() const noexcept { return left_; }

  // Runs the next operation for `time`, until `now`. If that ends a request, returns when it was
  // submitted.
  std::optional<Duration> run(Duration time, Duration now) {
    left_ -= time;
    if (left_ > Duration{}) return std::nullopt;
    std::optional<Duration> submitted;
    if (!is_eager() || ++next_ == jobs_.front().request->operations.size()) {
      submitted = jobs_.front().submitted;
      jobs_.pop_front();
      next_ = 0;
      // An eager program reads one request's result before it begins the next.
      if (is_eager() && !jobs_.empty()) jobs_.front().host_start = now;
    }
    if (!jobs_.empty()) begin_operation();
    return submitted;
  }

 private:
  struct Job {
    const Replay::Request* request;
    Duration submitted;
    Duration host_start;
  };

  [[nodiscard]] bool is_eager() const noexcept { return replay_.mode() == LaunchMode::recorded; }

  // Only an eager request leaves the GPU idle, so any other counts as one operation.
  void begin_operation() {
    const Replay::Request& request = *jobs_.front().request;
    const Duration time = is_eager() ? request.operations[next_].duration : request.time_alone;
    const Micros scale = is_eager() ? time : request.noise_scale;
    left_ = time + std::chrono::round<Duration>(scale * (conditions_.time_noise * noise_.draw()));
  }

  std::size_t tenant_;
  const Replay& replay_;
  const Conditions& conditions_;
  Noise noise_;
  std::deque<Job> jobs_;
  std::size_t next_ = 0;  // The index of the first job's next operation.
  Duration left_{};
};

class TimeSlices final : public Executor {
 public:
  TimeSlices(std::span<const Participant> participants, std::span<const Replay* const> replays,
             const Conditions& conditions)
      : conditions_(conditions), card_(conditions.costs) {
    for (const Participant& who : participants)
      processes_.emplace_back(who.tenant, *replays[processes_.size()], conditions_);
  }

  void seed(std::uint64_t seed) override {
    for (Process& process : processes_) process.seed(seed);
  }

  [[nodiscard]] Duration now() const override { return card_.now(); }

  void submit(std::size_t participant, std::size_t request) override {
    processes_[participant].submit(request, now());
  }

  void advance(Duration limit, std::vector<End>& ended) override {
    while (now() < limit) {
      if (const std::optional<End> end = card_.step(processes_, limit))
        return ended.push_back(*end);
    }
  }

 private:
  Conditions conditions_;
  std::vector<Process> processes_;
  SlicedCard card_;
};

}  // namespace

std::unique_ptr<Executor> model_time_slices(std::span<const Participant> participants,
                                            std::span<const Replay* const> replays,
                                            const Conditions& conditions) {
  return std::make_unique<TimeSlices>(participants, replays, conditions);
}

std::string describe_time_slices(const HostCosts& costs) {
  return fmt::format(
      "time slices of {}, which an idle process gives up, and {} to switch processes (unconfirmed)",
      format_time(costs.time_slice), format_time(costs.process_switch));
}

}  // namespace infill
