#include "planner/trials/close_up.hpp"

#include <algorithm>
#include <deque>

namespace infill {
namespace {

// A `Sender` offers one participant's requests, and keeps the latencies of the wanted ones.
class Sender {
 public:
  Sender(const TenantSpec& spec, const Participant& who, std::size_t index, std::int64_t wanted,
         const Trial& trial, Executor& executor)
      : executor_(executor),
        index_(index),
        kinds_(spec.profile->requests.size()),
        wanted_(wanted),
        target_(who.target.value_or(Duration::max())) {
    if (spec.arrivals) {
      next_ = stream_
                  .emplace(*spec.arrivals, Duration::max() / 2, trial.seed, who.tenant, trial.load,
                           who.playback)
                  .next();
      return;
    }
    // One request waits behind the one that runs, as in `run_load`.
    submit({});
    submit({});
  }

  [[nodiscard]] Duration next_arrival() const noexcept { return next_; }
  [[nodiscard]] bool wants_more() const noexcept { return std::ssize(latencies_) < wanted_; }
  [[nodiscard]] bool is_rare() const noexcept { return stream_ && wants_more(); }
  /// Returns the arrival of the oldest unfinished request, or the latest time if there is none. A
  /// tenant that always has work has no arrivals.
  [[nodiscard]] Duration oldest_arrival() const noexcept {
    return stream_ && !waiting_.empty() ? waiting_.front() : Duration::max();
  }

  void offer() {
    submit(next_);
    if (stream_) next_ = stream_->next() - moved_;
  }

  void move_earlier(Duration time) noexcept {
    moved_ += time;
    next_ -= time;
  }

  /// Ends the oldest request. Returns whether it was wanted and late.
  bool complete(Duration finished) {
    const Duration latency = finished - (stream_ ? waiting_.front() : last_end_);
    waiting_.pop_front();
    last_end_ = finished;
    if (!stream_) submit(finished);
    if (!wants_more()) return false;
    latencies_.push_back(latency);
    return latency > target_;
  }

  /// Returns the latencies. A request that is still under way counts if it is already late.
  std::vector<Duration> finish(Duration now) {
    if (is_rare() && oldest_arrival() < now - target_) latencies_.push_back(now - oldest_arrival());
    return std::move(latencies_);
  }

 private:
  void submit(Duration arrival) {
    waiting_.push_back(arrival);
    executor_.submit(index_, offered_++ % kinds_);
  }

  Executor& executor_;
  std::size_t index_;
  std::size_t kinds_;  // The number of requests in the tenant's profile.
  std::int64_t wanted_;
  Duration target_;
  std::optional<ArrivalStream> stream_;  // A tenant that always has work has none.
  std::size_t offered_ = 0;
  Duration next_ = Duration::max();
  Duration moved_{};  // How much earlier than the stream says the requests come.
  Duration last_end_{};
  std::deque<Duration> waiting_;  // The arrivals of the unfinished requests.
  std::vector<Duration> latencies_;
};

// Moves the rare senders' arrivals earlier, if none has a request under way. Up to `pause` remains,
// so that the next request does not always meet its neighbours at the same point.
void skip_ahead(std::deque<Sender>& senders, Duration now, Duration last_rare_end, Duration pause) {
  Duration first = Duration::max();
  for (const Sender& sender : senders) {
    if (sender.is_rare()) first = std::min({first, sender.oldest_arrival(), sender.next_arrival()});
    // Other tenants' requests may have queued behind the last rare one. They get up to two pauses
    // to finish, or their queues would grow throughout the run.
    if (sender.oldest_arrival() < last_rare_end && now < last_rare_end + (2 * pause)) return;
  }
  if (first == Duration::max() || first <= now + pause) return;
  for (Sender& sender : senders) {
    if (sender.is_rare()) sender.move_earlier((first - now) / pause * pause);
  }
}

}  // namespace

std::vector<std::vector<Duration>> run_close_up(const Scenario& scenario, const Platform& platform,
                                                const Trial& trial,
                                                std::span<const Participant> participants,
                                                std::span<const std::int64_t> wanted) {
  const std::unique_ptr<Executor> executor = platform.open(trial.policy, participants);
  executor->seed(trial.seed);
  std::deque<Sender> senders;
  // The pause is about half a round of time slices, and grows with the rare requests.
  Duration pause =
      std::max<Duration>(Duration(1000), std::ssize(participants) *
                                             scenario.calibration.conditions.costs.time_slice / 2);
  for (const Participant& who : participants) {
    const std::size_t i = senders.size();
    senders.emplace_back(scenario.tenants[who.tenant], who, i, wanted[i], trial, *executor);
    if (wanted[i] > 0) pause = std::max(pause, platform.time_alone(who.tenant, 0) / 4);
  }

  std::vector<Executor::End> ended;
  Duration last_rare_end{};
  bool is_stopped = false;
  const Duration limit = trial.duration.value_or(scenario.duration);
  while (!is_stopped && executor->now() < limit &&
         std::ranges::any_of(senders, &Sender::wants_more)) {
    skip_ahead(senders, executor->now(), last_rare_end, pause);
    Sender& next = *std::ranges::min_element(senders, {}, &Sender::next_arrival);
    ended.clear();
    executor->advance(std::min(next.next_arrival(), limit), ended);
    for (const auto& [participant, started, finished] : ended) {
      if (senders[participant].is_rare()) last_rare_end = finished;
      is_stopped |= senders[participant].complete(finished) && trial.stops_at_miss;
    }
    if (next.next_arrival() <= executor->now()) next.offer();
  }

  std::vector<std::vector<Duration>> latencies;
  latencies.reserve(senders.size());
  for (Sender& sender : senders) latencies.push_back(sender.finish(executor->now()));
  return latencies;
}

}  // namespace infill
