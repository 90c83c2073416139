#include "planner/trials/trial.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "bench/study/load.hpp"
#include "planner/trials/schedule.hpp"

namespace infill {
namespace {

// Returns the policy that models MPS. MPS has two priorities, and batch work gets the lower one.
std::string mps_policy(std::span<const Participant> participants) {
  std::set<Duration> targets;
  for (const Participant& who : participants) {
    if (who.target) targets.insert(*who.target);
  }
  std::vector<int> classes(targets.size(), 1);
  classes.push_back(0);
  return "priority:classes=" + list_text(classes);
}

// A `Tally` pools what happened to one replica in a trial's runs.
struct Tally {
  LatencyCounts latencies;
  std::int64_t offered = 0;
  std::int64_t missed = 0;  // The requests that were late or never finished.
  std::int64_t most_missed = std::numeric_limits<std::int64_t>::max();
  // These leave out close-ups, whose rates are not the true ones.
  std::int64_t completed = 0;
  Seconds work{};
  Seconds own_busy{};
  // The largest part of any one run for which the replica had requests waiting, and that run.
  std::pair<double, std::size_t> busiest{};

  void add_latencies(const TenantRun& run) {
    latencies.add(run.latencies);
    offered += run.offered;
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
    for (std::size_t run = 0; run < schedule_.windows().size() && !is_settled(run); ++run)
      add_run(run);
    for (std::size_t i = 0; i < tallies_.size() && !has_failed(); ++i) look_closer(i);

    TrialResult result;
    double worst = -1;
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      Outcome& outcome = result.outcomes.emplace_back(outcome_of(i));
      std::string flaw = flaw_of(i, outcome);
      outcome.is_served = flaw.empty();
      // In a trial that stopped early, the replica that stopped it has had the most late requests.
      if (const double blame = i == stopped_by_ ? 1 : 0; !flaw.empty() && blame > worst) {
        worst = blame;
        result.flaw = std::move(flaw);
        result.culprit = i;
      }
    }
    return result;
  }

 private:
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
    if (has_failed() && !options_.runs_on) return true;
    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      const Tally& tally = tallies_[i];
      if (spec(i).has_target() &&
          (is_rough_p99(tally.offered) || tally.missed > tally.offered / 500))
        return has_failed() && runs >= schedule_.least_runs();
    }
    return runs >= schedule_.least_runs();
  }

  [[nodiscard]] std::vector<Participant> playing(Seconds window) const {
    std::vector<Participant> participants = participants_;
    for (Participant& who : participants) who.playback.windows = {window};
    return participants;
  }

  std::vector<TenantRun> simulate(std::span<const Participant> participants, Duration length,
                                  double load) {
    Trial trial{.policy = mps_policy(participants),
                .seed = card_.scenario().seed + seeds_used_++,
                .load = load,
                .duration = length};
    if (setup_.sharing == Sharing::in_turn) trial.policy = time_slicing;
    if (setup_.sharing == Sharing::infill) trial.policy = "infill";
    std::vector<TenantRun> runs =
        run_load(device_.scenario, *device_.platform, trial, participants);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].late > participants[i].most_late) stopped_by_ = i;
    }
    return runs;
  }

  void add_run(std::size_t number) {
    std::vector<Participant> participants = playing(schedule_.windows()[number]);
    for (std::size_t i = 0; i < tallies_.size() && stops_early(); ++i)
      participants[i].most_late = tallies_[i].most_missed - tallies_[i].missed;
    const std::vector<TenantRun> runs = simulate(participants, schedule_.length(), options_.load);
    Duration elapsed = schedule_.length();
    for (std::size_t i = 0; const TenantRun& run : runs) {
      elapsed = std::max(elapsed, run.last_end);
      Tally& tally = tallies_[i++];
      tally.add_latencies(run);
      tally.completed += run.completed;
      for (std::size_t index = 0; const std::int64_t count : run.completed_by_index)
        tally.work +=
            count * card_.device(Sharing::in_turn).platform->time_alone(run.tenant, index++);
      tally.own_busy += run.own_busy;
      tally.busiest = std::max(tally.busiest, {Seconds(run.own_busy) / schedule_.length(), number});
    }
    offered_for_ += schedule_.length();
    elapsed_ += elapsed;
  }

  // Gives a replica whose target is still untested runs of its own, in which only it is judged.
  void look_closer(std::size_t i) {
    constexpr int most_runs = 4;
    Tally& tally = tallies_[i];
    for (int run = 0; run < most_runs && spec(i).has_target() && !has_failed() &&
                      tally.offered < least_for_a_test;
         ++run) {
      const auto close_up =
          schedule_.close_up(i, 1.5 * least_for_a_test - static_cast<double>(tally.offered),
                             card_.scenario().seed + seeds_used_);
      if (!close_up) return;
      std::vector<Participant> participants = playing(close_up->others_window);
      for (Participant& who : participants) {
        if (who.tenant != participants[i].tenant) continue;
        who.playback.windows = close_up->own.windows;
        who.playback.long_gap = close_up->own.long_gap;
      }
      tally.most_missed = 2;
      if (stops_early()) participants[i].most_late = tally.most_missed - tally.missed;
      tally.add_latencies(simulate(participants, close_up->length, options_.load)[i]);
    }
  }

  // Returns whether the replica has capacity to spare.
  bool keeps_up(std::size_t i) {
    const Tally& tally = tallies_[i];
    const double most_busy = std::min(0.98, 1 - options_.headroom);
    // Recorded traffic must fit in each window. Random arrivals differ between runs only by luck.
    const bool is_recorded = spec(i).arrivals.value_or(Arrivals{}).traffic != nullptr;
    if ((is_recorded ? tally.busiest.first : tally.own_busy / offered_for_) <= most_busy)
      return true;
    if (is_alone() || has_failed()) return false;
    // Beside others, a replica may always have a request that waits its turn, and still keep up.
    // That shows under more load. The last factor is the backlog that `is_overloaded` forgives.
    std::vector<TenantRun>& runs = stressed_[is_recorded ? tally.busiest.second : 0];
    if (runs.empty()) {
      runs = simulate(playing(schedule_.windows()[is_recorded ? tally.busiest.second : 0]),
                      schedule_.length(), options_.load / most_busy * 1.05);
    }
    return !is_overloaded(runs[i]);
  }

  [[nodiscard]] Outcome outcome_of(std::size_t i) const {
    const Tally& tally = tallies_[i];
    return {.replica = setup_.replicas[i],
            .share = tally.work / elapsed_,
            .completed_per_s = static_cast<double>(tally.completed) / elapsed_.count(),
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

  std::string flaw_of(std::size_t i, const Outcome& outcome) {
    const std::optional<Duration> target = card_.needs()[outcome.replica.tenant].goal.target;
    if (const std::optional<Duration> bound = participants_[i].target;
        bound && !keeps_bound(i, *bound)) {
      if (stopped_by_ && bound < target) return "would miss its target, less the headroom";
      return outcome.p99 && outcome.p99 <= target ? "would leave no headroom below its target"
                                                  : "would miss its target";
    }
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
  Seconds offered_for_{};
  Seconds elapsed_{};  // This includes the time for which queues drained.
  std::optional<std::size_t> stopped_by_;
  // The runs under more load, by the number of the run that they repeat.
  std::map<std::size_t, std::vector<TenantRun>> stressed_;
};

}  // namespace

TrialResult run_trial(const CardModel& card, const Setup& setup, const TrialOptions& options) {
  return Judge(card, setup, options).judge();
}

}  // namespace infill
