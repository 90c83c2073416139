#include "planner/trials/trial.hpp"

#include <cmath>

#include <fmt/format.h>

#include "planner/trials/close_up.hpp"
#include "planner/trials/schedule.hpp"

namespace infill {
namespace {

// Returns the name by which the model runs this way of sharing.
std::string_view policy_of(Sharing sharing) {
  if (sharing == Sharing::in_turn) return time_slicing;
  if (sharing == Sharing::gated) return under_run;
  return sharing == Sharing::infill ? "infill" : mps_priorities;
}

// A `Tally` pools what happened to one replica in a trial's runs.
struct Tally {
  LatencyCounts latencies;
  std::int64_t offered = 0;
  std::int64_t missed = 0;  // The requests that were late or never finished.
  std::int64_t most_missed = std::numeric_limits<std::int64_t>::max();
  // These two leave out close-ups.
  std::int64_t finished = 0;
  Seconds own_busy{};
  // These leave out bursts and close-ups, which are not typical.
  std::int64_t completed = 0;
  Seconds work{};
  Seconds elapsed{1e-9};  // This includes the time for which the replica's queue drained.

  void add(const TenantRun& run) {
    latencies.add(run.latencies);
    offered += run.offered;
    finished += run.completed;
    own_busy += run.own_busy;
    missed += run.late + run.offered - run.completed;
  }
  [[nodiscard]] std::optional<Duration> percentile(int percent) const {
    return latencies.at_rank(offered - (offered * (100 - percent) / 100));
  }
};

// A `Judge` makes the runs of one trial, and decides whether each replica is served.
class Judge {
 public:
  Judge(const CardModel& card, const Setup& setup, const TrialOptions& options)
      : card_(card),
        setup_(setup),
        options_(options),
        device_(card.device(setup.sharing, setup.instance)),
        schedule_(card, setup, options),
        tallies_(setup.replicas.size()) {
    for (int first_sm = 0; const Replica& replica : setup.replicas) {
      const std::size_t i = participants_.size();
      Participant& who = participants_.emplace_back() = {
          .tenant = replica.tenant,
          .target = card.bound(replica.tenant, setup.sharing, options.headroom),
          .playback = {.replicas = replica.count, .replica = replica.index}};
      if (who.target) {
        tallies_[i].most_missed =
            1 + misses_allowed(std::llround(1.1 * schedule_.expected_requests(i)));
      }
      if (setup.percentages.empty()) continue;
      // An MPS cap reserves no SMs. Assume that the clients overlap as little as they can.
      const int sms = mps_sms(card.scenario().gpu.sms, setup.percentages[i]);
      if (first_sm + sms > card.scenario().gpu.sms) first_sm = 0;
      who.cap = {std::exchange(first_sm, first_sm + sms), sms};
    }
  }

  TrialResult judge() {
    for (std::size_t run = 0; run < schedule_.runs().size() && !is_settled(run); ++run)
      add_run(run);
    // A close-up is slow to simulate, so none is made for a set that has failed anyway.
    if (stops_early() && !verdict().flaw.empty()) return verdict();
    if (!has_failed()) add_close_up();
    TrialResult result = verdict();
    // A set that even a close-up cannot test fails, so that the search finds smaller ones.
    const auto untested = std::ranges::find(result.outcomes, false, &Outcome::is_tested);
    if (result.flaw.empty() && untested != result.outcomes.end() && !is_alone() &&
        schedule_.longest_close_up()) {
      result.flaw = "would take too long to test beside the others";
      result.culprit = static_cast<std::size_t>(untested - result.outcomes.begin());
    }
    return result;
  }

 private:
  TrialResult verdict() {
    TrialResult result;
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      Outcome& outcome = result.outcomes.emplace_back(outcome_of(i));
      std::string flaw = flaw_of(i, outcome, !result.flaw.empty());
      outcome.is_served = flaw.empty();
      // When one replica's misses stop a run, the others' remaining requests count as missed too.
      // The blame goes to the one that stopped it.
      if (!flaw.empty() && (result.flaw.empty() || i == stopped_by_)) {
        result.flaw = std::move(flaw);
        result.culprit = i;
      }
    }
    return result;
  }

  [[nodiscard]] bool is_alone() const { return tallies_.size() == 1; }
  [[nodiscard]] bool stops_early() const { return !is_alone() && !options_.runs_on; }
  [[nodiscard]] const TenantSpec& spec(std::size_t i) const {
    return device_.scenario.tenants[setup_.replicas[i].tenant];
  }

  [[nodiscard]] bool has_failed() const {
    return std::ranges::any_of(tallies_,
                               [](const Tally& one) { return one.missed > one.most_missed; });
  }

  // Returns whether more runs could hardly change the answer.
  [[nodiscard]] bool is_settled(std::size_t runs) const {
    if (runs < schedule_.least_runs()) return has_failed() && stops_early();
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const Tally& tally = tallies_[i];
      const bool is_far_below =
          tally.offered >= 3 * least_for_a_test && tally.missed == 0 &&
          tally.percentile(100) < participants_[i].target.value_or(Duration{}) / 2;
      const bool rarely_misses =
          !is_rough_p99(tally.offered) && tally.missed <= tally.offered / 500;
      if (spec(i).has_target() && !is_far_below && !rarely_misses) return has_failed();
    }
    return true;
  }

  [[nodiscard]] std::vector<Participant> playing(Seconds window) const {
    std::vector<Participant> participants = participants_;
    for (Participant& who : participants) who.playback.windows = {window};
    return participants;
  }

  // Returns the settings of the next run, which has a seed of its own.
  Trial next_trial(Duration length, double load) {
    return {.policy = std::string(policy_of(setup_.sharing)),
            .seed = card_.scenario().seed + seeds_used_++,
            .load = load,
            .duration = length};
  }

  std::vector<TenantRun> simulate(std::span<const Participant> participants, Duration length,
                                  double load) {
    std::vector<TenantRun> runs =
        run_load(device_.scenario, *device_.platform, next_trial(length, load), participants);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].late > participants[i].most_late) stopped_by_ = i;
    }
    return runs;
  }

  void add_run(std::size_t number) {
    const auto& [start, length, is_burst] = schedule_.runs()[number];
    std::vector<Participant> participants = playing(start);
    for (std::size_t i = 0; i < tallies_.size() && stops_early(); ++i)
      participants[i].most_late = tallies_[i].most_missed - tallies_[i].missed;
    const std::vector<TenantRun> runs = simulate(participants, length, options_.load);
    const Platform& whole_card = *card_.device(Sharing::in_turn).platform;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const TenantRun& run = runs[i];
      Tally& tally = tallies_[i];
      tally.add(run);
      if (is_burst) continue;
      tally.completed += run.completed;
      for (std::size_t index = 0; const std::int64_t count : run.completed_by_index)
        tally.work += count * whole_card.time_alone(run.tenant, index++);
      tally.elapsed += std::max(length, run.last_end);
    }
  }

  // Gives the replicas whose targets are still untested the requests that they lack, each from its
  // own peak. The others play one of the busiest windows.
  void add_close_up() {
    const std::optional<Duration> limit = schedule_.longest_close_up();
    std::vector<Participant> participants =
        playing(schedule_.runs()[schedule_.least_runs() - 1].start);
    std::vector<std::int64_t> wanted(tallies_.size());
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      if (!spec(i).has_target() || tallies_[i].offered >= least_for_a_test) continue;
      wanted[i] = least_for_a_test - tallies_[i].offered;
      participants[i].playback.windows = {
          schedule_.around_peak(i, static_cast<double>(wanted[i])).start};
    }
    if (!limit || std::ranges::max(wanted) == 0) return;
    Trial trial = next_trial(*limit, options_.load);
    trial.stops_at_miss = stops_early();
    const auto latencies =
        run_close_up(device_.scenario, *device_.platform, trial, participants, wanted);
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      for (const Duration latency : latencies[i]) {
        tallies_[i].latencies.add(latency);
        ++tallies_[i].offered;
        if (participants[i].target && latency > participants[i].target) ++tallies_[i].missed;
      }
    }
  }

  // Returns whether the replica has capacity to spare at its peak.
  bool keeps_up(std::size_t i) {
    const Tally& tally = tallies_[i];
    const Replica& replica = setup_.replicas[i];
    if (tally.finished == 0) return tally.missed == 0;
    const double most_busy = std::min(0.98, 1 - options_.headroom);
    const double rate = options_.load * card_.needs()[replica.tenant].peak.rate / replica.count;
    if (rate * tally.own_busy.count() <= most_busy * static_cast<double>(tally.finished))
      return true;
    if (is_alone() || has_failed()) return false;
    // Beside others, a replica may always have a request that waits its turn, and still keep up.
    // A run under more load shows whether it does.
    constexpr double forgiven = 1.05;  // `is_overloaded` allows a backlog of 5%.
    const Schedule::Run run = schedule_.stress_run(i);
    std::vector<TenantRun>& runs = stressed_[{run.start, run.length}];
    if (runs.empty())
      runs = simulate(playing(run.start), run.length, options_.load / most_busy * forgiven);
    return !is_overloaded(runs[i]);
  }

  [[nodiscard]] Outcome outcome_of(std::size_t i) const {
    const Tally& tally = tallies_[i];
    return {.replica = setup_.replicas[i],
            .share = tally.work / tally.elapsed,
            .completed_per_s = static_cast<double>(tally.completed) / tally.elapsed.count(),
            .p50 = tally.percentile(50),
            .p99 = tally.percentile(99),
            .bound = participants_[i].target,
            .offered = tally.offered,
            .is_tested = !spec(i).has_target() || tally.offered >= least_for_a_test,
            .percentage = setup_.percentages.empty() ? 100 : setup_.percentages[i]};
  }

  // Returns whether the replica keeps the p99 that it must.
  [[nodiscard]] bool keeps_bound(std::size_t i, Duration bound) const {
    const Tally& tally = tallies_[i];
    if (tally.offered == 0)
      return device_.platform->time_alone(participants_[i].tenant, 0) <= bound;
    // A search tries many sets, and would end up with those that were lucky. A set must therefore
    // stay one standard deviation below the misses that a p99 allows.
    const double allowed = static_cast<double>(tally.offered) / 100;
    const double luck = is_alone() || options_.headroom == 0 ? 0 : std::sqrt(allowed);
    return static_cast<double>(tally.missed) <= std::max(0.0, allowed - luck);
  }

  std::string flaw_of(std::size_t i, const Outcome& outcome, bool is_flawed) {
    const std::optional<Duration> target = card_.needs()[outcome.replica.tenant].goal.target;
    if (const std::optional<Duration> bound = participants_[i].target;
        bound && !keeps_bound(i, *bound)) {
      if (stopped_by_ && bound < target) return "would miss its target, less the headroom";
      return outcome.p99 && outcome.p99 <= target ? "would leave no headroom below its target"
                                                  : "would miss its target";
    }
    // One flaw is enough to fail a set, and `keeps_up` may cost another simulation.
    if (stops_early() && is_flawed) return "";
    if (spec(i).arrivals) return keeps_up(i) ? "" : "would not keep up with its requests";
    return outcome.share < 0.99 * options_.least_share
               ? fmt::format("would get less than {:g}% of a GPU's speed",
                             100 * options_.least_share)
               : "";
  }

  const CardModel& card_;
  const Setup& setup_;
  const TrialOptions& options_;
  const CardModel::Device& device_;
  Schedule schedule_;
  std::vector<Participant> participants_;
  std::vector<Tally> tallies_;
  std::uint64_t seeds_used_ = 0;
  std::optional<std::size_t> stopped_by_;
  // The runs under more load, by their starts and lengths.
  std::map<std::pair<Seconds, Duration>, std::vector<TenantRun>> stressed_;
};

}  // namespace

TrialResult run_trial(const CardModel& card, const Setup& setup, const TrialOptions& options) {
  return Judge(card, setup, options).judge();
}

}  // namespace infill
