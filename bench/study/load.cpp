#include "bench/study/load.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include <fmt/format.h>

#include <infill/error.hpp>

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
        trial_(trial),
        duration_(trial.duration.value_or(scenario.duration)),
        participant_(participant),
        target_(who.target.value_or(Duration::max())),
        most_late_(who.most_late) {
    const TenantSpec& spec = scenario.tenants[who.tenant];
    run_.tenant = who.tenant;
    run_.completed_by_index.resize(spec.profile->requests.size());
    if (!spec.arrivals) return;
    arrivals_.emplace(*spec.arrivals, duration_, trial.seed, who.tenant, trial.load, who.playback);
    if (trial.stops_at_miss) most_late_ = misses_allowed(arrivals_->count_rest());
    next_arrival_ = arrivals_->next();
  }

  // Returns whether so many requests were late that the p99 cannot meet the target.
  [[nodiscard]] bool has_missed() const { return run_.late > most_late_; }
  [[nodiscard]] bool is_backlogged() const { return !arrivals_; }
  [[nodiscard]] bool is_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] Duration next_arrival() const { return next_arrival_; }
  [[nodiscard]] Duration oldest_arrival() const {
    return waiting_.empty() ? Duration::max() : waiting_.front().arrival;
  }

  void offer(Duration arrival) {
    const auto index = static_cast<std::size_t>(run_.offered++) % run_.completed_by_index.size();
    if (arrivals_) next_arrival_ = arrivals_->next();
    if (waiting_.size() >= queue_limit) return lose(arrival);
    waiting_.push_back({.index = index, .arrival = arrival});
    executor_.submit(participant_, index);
  }

  void complete(const Executor::End& end) {
    TenantRun::Request request = waiting_.front();
    waiting_.pop_front();
    if (is_backlogged()) request.arrival = std::max(request.arrival, run_.last_end);
    request.started = end.started;
    run_.own_busy += end.finished - std::max(request.arrival, run_.last_end);
    request.finished = run_.last_end = end.finished;
    ++run_.completed;
    ++run_.completed_by_index[request.index];
    run_.latencies.add(request.finished - request.arrival);
    if (request.finished - request.arrival > target_) ++run_.late;
    if (request.finished <= duration_) ++completed_in_time_;
    if (trial_.keeps_requests ||
        (request.started < trial_.window.end && request.finished > trial_.window.start))
      run_.requests.push_back(request);
  }

  TenantRun finish() {
    for (const TenantRun::Request& request : waiting_) lose(request.arrival);
    // If the run was stopped early, the requests that had not yet arrived count as lost.
    for (; arrivals_ && next_arrival_ < Duration::max(); ++run_.offered)
      lose(std::exchange(next_arrival_, arrivals_->next()));
    run_.backlog = run_.offered - completed_in_time_;
    run_.held = executor_.held(participant_);
    run_.lane_sms = executor_.lane_sms(participant_);
    run_.off_lane_share = executor_.off_lane_share(participant_);
    return std::move(run_);
  }

 private:
  void lose(Duration arrival) {
    if (trial_.keeps_requests) run_.lost.push_back(arrival);
  }

  TenantRun run_;
  Executor& executor_;
  const Trial& trial_;
  Duration duration_;
  std::size_t participant_;
  Duration target_;
  std::int64_t most_late_;
  std::optional<ArrivalStream> arrivals_;  // A tenant that always has work has none.
  Duration next_arrival_ = Duration::max();
  std::int64_t completed_in_time_ = 0;
  std::deque<TenantRun::Request> waiting_;
};

// Returns the time alone of the tenant's longest request.
Duration longest_request(const Scenario& scenario, const Platform& platform, std::size_t tenant) {
  Duration longest{};
  for (std::size_t i = 0; i < scenario.tenants[tenant].profile->requests.size(); ++i)
    longest = std::max(longest, platform.time_alone(tenant, i));
  return longest;
}

// Returns how long the queues may drain after the last arrival. Even in a short run, this is long
// enough for the tenants that always have work to finish their last requests.
Duration drain_time(Duration duration, const Platform& platform,
                    std::span<const Duration> lengths) {
  const Duration round = std::reduce(lengths.begin(), lengths.end());
  // On a real card, the operating system may suspend this thread for a while.
  const std::chrono::milliseconds hiccup(platform.is_concurrent() ? 1 : 250);
  return std::max(duration, (2 * backlogged_depth * round) + hiccup);
}

// Returns whether a tenant that always has work goes on after the scenario's duration. It does so
// while a tenant with much longer requests finishes its last ones, which would otherwise have the
// card to itself and be credited with too large a share.
bool outlasts_duration(std::size_t index, const std::deque<Client>& clients,
                       std::span<const Duration> lengths, Duration duration) {
  for (std::size_t other = 0; other < clients.size(); ++other) {
    if (clients[other].is_backlogged() && clients[other].oldest_arrival() < duration &&
        lengths[other] > 2 * lengths[index])
      return true;
  }
  return false;
}

// Gives each tenant that always has work its first requests.
void fill_backlogs(std::deque<Client>& clients, const Executor& executor) {
  for (int depth = 0; depth < backlogged_depth; ++depth) {
    for (Client& client : clients) {
      if (client.is_backlogged()) client.offer(executor.now());
    }
  }
}

void check_kept(std::int64_t requests) {
  if (static_cast<double>(requests) <= max_requests) return;
  throw InputError(fmt::format(
      "a run has more than {:.0f} requests to keep. Shorten it, or leave out --csv and --trace",
      max_requests));
}

std::vector<TenantRun> results_of(std::deque<Client>& clients, const Executor& executor,
                                  Duration busy) {
  std::vector<TenantRun> runs;
  runs.reserve(clients.size());
  for (Client& client : clients) runs.emplace_back(client.finish()).mix_busy = busy;
  for (const SmUse& use : executor.watched()) runs[use.tenant].watched.push_back(use);
  return runs;
}

}  // namespace

std::vector<TenantRun> run_load(const Scenario& scenario, const Platform& platform,
                                const Trial& trial, std::span<const Participant> participants) {
  std::vector<Duration> lengths;
  for (const Participant& who : participants)
    lengths.push_back(longest_request(scenario, platform, who.tenant));
  const Duration duration = trial.duration.value_or(scenario.duration);
  const Duration give_up = duration + drain_time(duration, platform, lengths);
  const std::unique_ptr<Executor> executor = platform.open(trial.policy, participants);
  std::deque<Client> clients;
  for (const Participant& participant : participants) {
    clients.emplace_back(scenario, trial, participant, *executor, clients.size());
  }
  executor->seed(trial.seed);
  executor->watch(trial.window);
  executor->start();
  fill_backlogs(clients, *executor);

  std::vector<Executor::End> ended;
  const Duration report_every = duration / 16;
  bool is_stopped = false;
  UnorderedCoverage busy;
  std::int64_t kept = 0;
  for (Duration report_at = report_every; executor->now() < give_up && !is_stopped;) {
    if (trial.progress && executor->now() > report_at && report_at < duration) {
      trial.progress(Micros(report_at) / duration);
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
      is_stopped |= client.has_missed();
      busy.add({end.started, end.finished});
      if (trial.keeps_requests) check_kept(++kept);
      if (client.is_backlogged() &&
          (end.finished < duration ||
           outlasts_duration(end.participant, clients, lengths, duration)))
        client.offer(end.finished);
    }
    if (busy.is_crowded()) {
      // No request starts before it arrives.
      const Client& oldest = *std::ranges::min_element(clients, {}, &Client::oldest_arrival);
      busy.settle(std::min({oldest.oldest_arrival(), arrival, executor->now()}));
    }
    if (arrival <= executor->now()) next.offer(arrival);
  }
  executor->close();

  return results_of(clients, *executor, busy.total());
}

std::optional<Duration> latency_percentile(std::span<const TenantRun> runs, double share) {
  std::int64_t offered = 0;
  LatencyCounts latencies;
  for (const TenantRun& run : runs) {
    offered += run.offered;
    latencies.add(run.latencies);
  }
  return latencies.at_rank(rank_of(share, offered));
}

bool is_overloaded(const TenantRun& run) noexcept {
  return run.backlog > std::max<std::int64_t>(4, run.offered / 20);
}

}  // namespace infill
