#include "planner/trials/schedule.hpp"

#include <cmath>

#include "bench/scenario/timeline.hpp"
#include "bench/study/load.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

// A trial may simulate this many kernels, which takes about half a second. Raising it makes plans
// slower, and less dependent on the seed.
constexpr double kernels_per_trial = 1.5e6;
// It may simulate this many times as much, if a target is otherwise untested.
constexpr double overdraft = 8;
// Time-slicing needs no model of the SMs, so a kernel costs only this part as much to simulate.
constexpr double cost_in_turn = 0.15;

constexpr std::size_t usual_seeds = 3;
// Where the answer is in doubt, seeds are added up to this many, or up to this many requests.
constexpr double most_seeds = 30;
constexpr double plenty_of_requests = 20'000;

}  // namespace

Schedule::Schedule(const CardModel& card, const Setup& setup, const TrialOptions& options)
    : card_(card), setup_(setup), options_(options) {
  const CardModel::Device& device = card.device(setup.sharing, setup.instance);
  double cost_per_s = 0;
  for (const Replica& replica : setup.replicas) {
    const TenantSpec& spec = device.scenario.tenants[replica.tenant];
    const Need& need = card.needs()[replica.tenant];
    const Seconds time =
        mean_time(*spec.profile, setup.sharing == Sharing::infill ? spec.launch_mode()
                                                                  : spec.unmodified_launch_mode());
    const double most = 1 / time.count();
    const double peak = spec.arrivals ? options.load * need.peak_rate / replica.count : most;
    rates_.push_back(spec.arrivals ? options.load * spec.arrivals->rate / replica.count : most);
    if (spec.has_target()) slowest_rate_ = std::min(slowest_rate_.value_or(peak), rates_.back());
    longest_request_ = std::max(longest_request_, time);
    // A request costs as much as two kernels, and each replica's stream draws the others' too.
    cost_per_s += std::min(peak, most) * mean_steps(*spec.profile) *
                  (setup.sharing == Sharing::in_turn ? cost_in_turn : 1);
    cost_per_s += peak * (2 + (0.1 * replica.count));
    if (spec.arrivals && spec.arrivals->traffic)
      flows_.push_back({&*spec.arrivals, need.gpu_time.count() / replica.count});
  }
  affordable_ = Seconds(setup.effort * kernels_per_trial / cost_per_s);
  choose_length();
  choose_windows();
}

void Schedule::choose_length() {
  const Scenario& scenario = card_.scenario();
  const Seconds affordable =
      affordable_ / static_cast<double>(options_.seeds.value_or(usual_seeds) + flows_.size());
  // A queue that grows takes several times a target to show.
  Seconds least = 20 * longest_request_;
  Seconds wanted = std::max<Seconds>(200ms, longest_period(flows_) / options_.load);
  for (std::size_t i = 0; const Replica& replica : setup_.replicas) {
    const Seconds target = card_.needs()[replica.tenant].goal.target.value_or(Duration{});
    least = std::max(least, std::min(10 * target, overdraft * affordable));
    const TenantSpec& spec = scenario.tenants[replica.tenant];
    if (spec.has_target() || spec.arrivals)
      wanted = std::max(wanted, Seconds((spec.has_target() ? 400 : 100) / rates_[i]));
    ++i;
  }
  Seconds length = std::max(least, std::min({wanted, affordable, Seconds(24h)}));
  is_as_given_ = options_.keeps_duration ||
                 (scenario.is_duration_given && scenario.duration <= std::max(least, affordable));
  if (scenario.is_duration_given) length = std::max(least, affordable);
  length_ = is_as_given_ ? scenario.duration : std::chrono::ceil<Duration>(length);
}

void Schedule::choose_windows() {
  const std::size_t seeds = options_.seeds.value_or(usual_seeds);
  double runs = static_cast<double>(seeds);
  if (slowest_rate_ && !options_.seeds) {
    const double requests = *slowest_rate_ * Seconds(length_).count();
    const double affordable = affordable_ / length_;
    const double for_a_test = std::ceil(1.3 * least_for_a_test / requests);
    runs = std::max(runs, std::min({affordable, most_seeds, plenty_of_requests / requests}));
    if (for_a_test <= std::min(most_seeds, overdraft * affordable / 2))
      runs = std::max(runs, for_a_test);
  }
  windows_ =
      busiest_windows(flows_, length_, static_cast<std::size_t>(runs), card_.scenario().seed);
  const std::vector<Seconds> bursts =
      burst_windows(flows_, length_, std::span(windows_).first(seeds));
  // The bursts come first, since they are the likeliest to fail.
  windows_.insert(windows_.begin(), bursts.begin(), bursts.end());
  least_runs_ = seeds + bursts.size();
}

double Schedule::expected_requests(std::size_t replica) const {
  const Replica& one = setup_.replicas[replica];
  const std::optional<Arrivals>& arrivals = card_.scenario().tenants[one.tenant].arrivals;
  double requests = 0;
  for (const Seconds start : windows_) {
    requests += arrivals ? options_.load * arrivals->count(start, length_) / one.count
                         : rates_[replica] * Seconds(length_).count();
  }
  return requests;
}

std::optional<Schedule::CloseUp> Schedule::close_up(std::size_t replica, double requests,
                                                    std::uint64_t seed) const {
  const Replica& one = setup_.replicas[replica];
  const Need& need = card_.needs()[one.tenant];
  const std::optional<Arrivals>& arrivals = card_.scenario().tenants[one.tenant].arrivals;
  if (is_as_given_ || !arrivals) return std::nullopt;
  // After this long, the last request has met its target or failed, and its wake has passed.
  const Seconds target = need.goal.target.value_or(Duration::max());
  Playback own{.long_gap = 2 * std::clamp(target, need.time, 20 * need.time)};
  const Seconds uncut(requests / rates_[replica]);
  const Seconds length = std::min(uncut, requests * one.count * 1.5 * own.long_gap);
  if (length > overdraft * affordable_) return std::nullopt;
  if (arrivals->traffic)
    own.windows = busiest_windows(std::array{Flow{&*arrivals}}, uncut, 1, seed);
  return CloseUp{std::chrono::ceil<Duration>(length), own,
                 busiest_windows(flows_, length, 1, seed)[0]};
}

}  // namespace infill
