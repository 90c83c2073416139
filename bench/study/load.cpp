#include "bench/study/load.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

namespace infill {
namespace {

// A tenant that always has work keeps one request waiting behind the one that runs.
constexpr int backlogged_depth = 2;
// Arrivals beyond this many unfinished requests are refused, as a server would refuse them.
constexpr std::size_t queue_limit = 4096;

// Returns how many of the `offered` requests must end within a latency for it to be the `share`
// quantile.
std::int64_t rank_of(double share, std::int64_t offered) {
  return static_cast<std::int64_t>(std::ceil((share * static_cast<double>(offered)) - 1e-9));
}

// A `Client` submits one tenant's requests during a run, and records what happens to them.
class Client {
 public:
  Client(const Scenario& scenario, const Trial& trial, const Participant& who, Executor& executor,
         std::size_t participant)
      : executor_(executor),
        participant_(participant),
        kinds_(scenario.tenants[who.tenant].profile->requests.size()),
        backlogged_(!scenario.tenants[who.tenant].arrivals),
        target_(who.target.value_or(Duration::max())) {
    run_.tenant = who.tenant;
    if (auto arrivals = scenario.tenants[who.tenant].arrivals) {
      arrivals->rate *= trial.load;
      arrivals_ = arrival_times(*arrivals, scenario.duration, trial.seed, who.tenant);
    }
  }

  // Returns whether so many requests were late that the p99 cannot meet the target.
  [[nodiscard]] bool has_missed() const {
    return !backlogged_ && std::ssize(arrivals_) - late_ < rank_of(0.99, std::ssize(arrivals_));
  }
  [[nodiscard]] bool is_backlogged() const { return backlogged_; }
  [[nodiscard]] bool is_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] Duration next_arrival() const {
    const auto next = static_cast<std::size_t>(run_.offered);
    return next < arrivals_.size() ? arrivals_[next] : Duration::max();
  }

  void offer(Duration arrival) {
    const std::size_t index = static_cast<std::size_t>(run_.offered++) % kinds_;
    if (waiting_.size() >= queue_limit) return run_.lost.push_back(arrival);
    waiting_.push_back({.index = index, .arrival = arrival});
    executor_.submit(participant_, index);
  }

  void complete(const Executor::End& end) {
    TenantRun::Request request = waiting_.front();
    waiting_.pop_front();
    if (backlogged_ && !run_.completed.empty()) {
      request.arrival = std::max(request.arrival, run_.completed.back().finished);
    }
    request.started = end.started;
    request.finished = end.finished;
    run_.completed.push_back(request);
    if (request.finished - request.arrival > target_) ++late_;
  }

  TenantRun finish(Duration duration) {
    for (const TenantRun::Request& request : waiting_) run_.lost.push_back(request.arrival);
    // If the run was stopped early, the requests that had not yet arrived count as lost.
    for (; next_arrival() < Duration::max(); ++run_.offered) run_.lost.push_back(next_arrival());
    run_.backlog = run_.offered - std::ranges::count_if(run_.completed, [&](const auto& request) {
                     return request.finished <= duration;
                   });
    run_.held = executor_.held(participant_);
    return std::move(run_);
  }

 private:
  TenantRun run_;
  Executor& executor_;
  std::size_t participant_;
  std::size_t kinds_;
  bool backlogged_;
  Duration target_;
  std::int64_t late_ = 0;
  std::vector<Duration> arrivals_;
  std::deque<TenantRun::Request> waiting_;
};

// Returns how long the queues may drain after the last arrival. Even in a short run, this is long
// enough for the tenants that always have work to finish their last requests.
Duration drain_time(const Scenario& scenario, const Platform& platform,
                    std::span<const Participant> participants) {
  Duration round{};
  for (const Participant& participant : participants) {
    Duration longest{};
    for (std::size_t i = 0; i < scenario.tenants[participant.tenant].profile->requests.size();
         ++i) {
      longest = std::max(longest, platform.time_alone(participant.tenant, i));
    }
    round += longest;
  }
  // On a real card, the operating system may suspend this thread for a while.
  const std::chrono::milliseconds hiccup(platform.is_concurrent() ? 1 : 250);
  return std::max(scenario.duration, (2 * backlogged_depth * round) + hiccup);
}

std::vector<TenantRun> results_of(std::deque<Client>& clients, const Executor& executor,
                                  Duration duration) {
  std::vector<TenantRun> runs;
  runs.reserve(clients.size());
  for (Client& client : clients) runs.push_back(client.finish(duration));
  for (const SmUse& use : executor.watched()) runs[use.tenant].watched.push_back(use);
  return runs;
}

}  // namespace

std::vector<TenantRun> run_load(const Scenario& scenario, const Platform& platform,
                                const Trial& trial, std::span<const Participant> participants) {
  const Duration give_up = scenario.duration + drain_time(scenario, platform, participants);
  const std::unique_ptr<Executor> executor = platform.open(trial.policy, participants);
  std::deque<Client> clients;
  for (const Participant& participant : participants) {
    clients.emplace_back(scenario, trial, participant, *executor, clients.size());
  }
  executor->watch(trial.window);
  executor->start();
  for (int depth = 0; depth < backlogged_depth; ++depth) {
    for (Client& client : clients) {
      if (client.is_backlogged()) client.offer(executor->now());
    }
  }

  std::vector<Executor::End> ended;
  const Duration report_every = scenario.duration / 16;
  bool is_stopped = false;
  for (Duration report_at = report_every; executor->now() < give_up && !is_stopped;) {
    if (trial.progress && executor->now() > report_at && report_at < scenario.duration) {
      trial.progress(Micros(report_at) / scenario.duration);
      report_at += report_every;
    }
    Client& next = *std::ranges::min_element(clients, {}, &Client::next_arrival);
    const Duration arrival = next.next_arrival();
    if (arrival == Duration::max() && std::ranges::none_of(clients, &Client::is_waiting)) break;
    ended.clear();
    executor->advance(std::min(arrival, give_up), ended);
    for (const Executor::End& end : ended) {
      Client& client = clients[end.participant];
      client.complete(end);
      is_stopped |= trial.stops_at_miss && client.has_missed();
      if (client.is_backlogged() && end.finished < scenario.duration) client.offer(end.finished);
    }
    if (arrival <= executor->now()) next.offer(arrival);
  }
  executor->close();

  return results_of(clients, *executor, scenario.duration);
}

std::optional<Duration> latency_percentile(std::span<const TenantRun> runs, double share) {
  std::int64_t offered = 0;
  std::vector<Duration> latencies;
  for (const TenantRun& run : runs) {
    offered += run.offered;
    for (const auto& request : run.completed)
      latencies.push_back(request.finished - request.arrival);
  }
  const std::int64_t rank = rank_of(share, offered);
  if (rank < 1 || rank > std::ssize(latencies)) return std::nullopt;
  std::ranges::nth_element(latencies, latencies.begin() + rank - 1);
  return latencies[static_cast<std::size_t>(rank - 1)];
}

bool is_overloaded(const TenantRun& run) noexcept {
  return run.backlog > std::max<std::int64_t>(4, run.offered / 20);
}

}  // namespace infill
