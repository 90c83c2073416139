#include "planner/trials/close_up.hpp"

#include <algorithm>
#include <deque>

namespace infill {
namespace {

// A `Sender` offers one participant's requests.
struct Sender {
  std::optional<ArrivalStream> stream{};  // A tenant that always has work has none.
  std::size_t kinds = 1;                  // The number of requests in its profile.
  std::int64_t wanted = 0;
  std::int64_t offered = 0;
  Duration next = Duration::max();
  Duration moved{};  // How much earlier than the stream says its requests come.
  Duration last_end{};
  std::deque<Duration> waiting{};  // The arrivals of its unfinished requests.

  [[nodiscard]] std::int64_t finished() const noexcept { return offered - std::ssize(waiting); }
  [[nodiscard]] bool is_rare() const noexcept { return stream && finished() < wanted; }

  void offer(Executor& executor, std::size_t participant, Duration arrival) {
    waiting.push_back(arrival);
    executor.submit(participant, static_cast<std::size_t>(offered++) % kinds);
    if (stream) next = stream->next() - moved;
  }
};

// Moves the rare senders' arrivals earlier, if none has a request under way. Up to `pause` remains,
// so that the next request does not always meet its neighbours at the same point.
void skip_ahead(std::vector<Sender>& senders, Duration now, Duration last_rare_end,
                Duration pause) {
  Duration first = Duration::max();
  for (const Sender& sender : senders) {
    if (sender.is_rare()) first = std::min(first, sender.waiting.empty() ? sender.next : now);
    // The requests that the last rare one held up get a head start, or their backlog would grow.
    const bool was_held_up =
        sender.stream && !sender.waiting.empty() && sender.waiting.front() < last_rare_end;
    if (was_held_up && now < last_rare_end + (2 * pause)) return;
  }
  if (first == Duration::max() || first <= now + pause) return;
  const Duration skipped = (first - now) / pause * pause;
  for (Sender& sender : senders) {
    if (!sender.is_rare()) continue;
    sender.moved += skipped;
    sender.next -= skipped;
  }
}

}  // namespace

std::vector<std::vector<Duration>> run_close_up(const Scenario& scenario, const Platform& platform,
                                                const Trial& trial,
                                                std::span<const Participant> participants,
                                                std::span<const std::int64_t> wanted) {
  const std::unique_ptr<Executor> executor = platform.open(trial.policy, participants);
  executor->seed(trial.seed);
  std::vector<Sender> senders;
  // The pause outlasts a round of time slices, and grows with the rare requests.
  Duration pause = std::ssize(participants) * scenario.calibration.conditions.costs.time_slice / 2;
  for (std::size_t i = 0; const Participant& who : participants) {
    const TenantSpec& spec = scenario.tenants[who.tenant];
    Sender& sender =
        senders.emplace_back() = {.kinds = spec.profile->requests.size(), .wanted = wanted[i]};
    if (spec.arrivals) {
      sender.next = sender.stream
                        .emplace(*spec.arrivals, Duration::max() / 2, trial.seed, who.tenant,
                                 trial.load, who.playback)
                        .next();
    } else {
      // One request waits behind the one that runs, as in `run_load`.
      sender.offer(*executor, i, {});
      sender.offer(*executor, i, {});
    }
    if (wanted[i++] > 0) pause = std::max(pause, platform.time_alone(who.tenant, 0) / 4);
  }

  std::vector<std::vector<Duration>> latencies(senders.size());
  std::vector<Executor::End> ended;
  Duration last_rare_end{};
  const Duration limit = trial.duration.value_or(scenario.duration);
  const auto wants_more = [](const Sender& sender) { return sender.finished() < sender.wanted; };
  while (executor->now() < limit && std::ranges::any_of(senders, wants_more)) {
    skip_ahead(senders, executor->now(), last_rare_end, pause);
    const auto next = std::ranges::min_element(senders, {}, &Sender::next);
    ended.clear();
    executor->advance(std::min(next->next, limit), ended);
    for (const auto& [participant, started, finished] : ended) {
      Sender& sender = senders[participant];
      const Duration arrival = sender.stream ? sender.waiting.front() : sender.last_end;
      if (wants_more(sender)) {
        last_rare_end = finished;
        latencies[participant].push_back(finished - arrival);
        if (trial.stops_at_miss &&
            finished - arrival > participants[participant].target.value_or(Duration::max()))
          return latencies;
      }
      sender.waiting.pop_front();
      sender.last_end = finished;
      if (!sender.stream) sender.offer(*executor, participant, finished);
    }
    if (next->next <= executor->now())
      next->offer(*executor, static_cast<std::size_t>(next - senders.begin()), next->next);
  }
  return latencies;
}

}  // namespace infill
