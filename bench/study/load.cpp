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

// How many of `offered` must end within a latency for that to be this percentile.
std::int64_t rank_of(double share, std::int64_t offered) {
  return static_cast<std::int64_t>(std::ceil((share * static_cast<double>(offered)) - 1e-9));
}

// One tenant's side of a run.
class Client {
 public:
  Client(const Scenario& scenario, const Trial& trial, const Participant& who, Executor& stage,
         std::size_t participant)
      : stage_(stage),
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
    stage_.submit(participant_, index);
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
    // A run that was stopped early loses those that were yet to come.
    for (; next_arrival() < Duration::max(); ++run_.offered) run_.lost.push_back(next_arrival());
    run_.backlog = run_.offered - std::ranges::count_if(run_.completed, [&](const auto& request) {
                     return request.finished <= duration;
                   });
    run_.held = stage_.held(participant_);
    return std::move(run_);
  }

 private:
  TenantRun run_;
  Executor& stage_;
  std::size_t participant_;
  std::size_t kinds_;
  bool backlogged_;
  Duration target_;
  std::int64_t late_ = 0;
  std::vector<Duration> arrivals_;
  std::deque<TenantRun::Request> waiting_;
};

// Even in a short run, the last requests of the tenants that always have work get to end.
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
  // In real time, the host can be kept from running for a while.
  const std::chrono::milliseconds hiccup(platform.is_concurrent() ? 1 : 250);
  return std::max(scenario.duration, (2 * backlogged_depth * round) + hiccup);
}

std::vector<TenantRun> results_of(std::deque<Client>& clients, const Executor& stage,
                                  Duration duration) {
  std::vector<TenantRun> runs;
  runs.reserve(clients.size());
  for (Client& client : clients) runs.push_back(client.finish(duration));
  for (const SmUse& use : stage.watched()) runs[use.tenant].watched.push_back(use);
  return runs;
}

}  // namespace

std::vector<TenantRun> run_load(const Scenario& scenario, const Platform& platform,
                                const Trial& trial, std::span<const Participant> participants) {
  const Duration give_up = scenario.duration + drain_time(scenario, platform, participants);
  const std::unique_ptr<Executor> stage = platform.open(trial.policy, participants);
  std::deque<Client> clients;
  for (const Participant& participant : participants) {
    clients.emplace_back(scenario, trial, participant, *stage, clients.size());
  }
  stage->watch(trial.window);
  stage->start();
  for (int depth = 0; depth < backlogged_depth; ++depth) {
    for (Client& client : clients) {
      if (client.is_backlogged()) client.offer(stage->now());
    }
  }

  std::vector<Executor::End> ended;
  const Duration report_every = scenario.duration / 16;
  bool is_stopped = false;
  for (Duration report_at = report_every; stage->now() < give_up && !is_stopped;) {
    if (trial.progress && stage->now() > report_at && report_at < scenario.duration) {
      trial.progress(Micros(report_at) / scenario.duration);
      report_at += report_every;
    }
    Client& next = *std::ranges::min_element(clients, {}, &Client::next_arrival);
    const Duration arrival = next.next_arrival();
    if (arrival == Duration::max() && std::ranges::none_of(clients, &Client::is_waiting)) break;
    ended.clear();
    stage->advance(std::min(arrival, give_up), ended);
    for (const Executor::End& end : ended) {
      Client& client = clients[end.participant];
      client.complete(end);
      is_stopped |= trial.stops_at_miss && client.has_missed();
      if (client.is_backlogged() && end.finished < scenario.duration) client.offer(end.finished);
    }
    if (arrival <= stage->now()) next.offer(arrival);
  }
  stage->close();

  return results_of(clients, *stage, scenario.duration);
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
