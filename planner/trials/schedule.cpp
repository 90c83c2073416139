#include "planner/trials/schedule.hpp"

#include <cmath>

#include "bench/scenario/timeline.hpp"
#include "bench/study/load.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

// With an effort of 1, a trial may simulate this many kernels that run alone, which takes about
// half a second. Raising it makes plans slower, and less dependent on the seed.
constexpr double kernels_per_trial = 1.5e6;
// A close-up may simulate this many times as much, since a target is otherwise untested.
constexpr double overdraft = 40;
// A kernel costs this many times as much to simulate under time-slicing, which needs no model of
// the SMs, behind the gate of `infill run`, and when it is sure to overlap others.
constexpr double cost_in_turn = 0.15;
constexpr double cost_gated = 0.5;
constexpr double cost_overlapped = 6;

constexpr std::size_t usual_seeds = 3;
// Where the answer is in doubt, seeds are added up to this many, or up to this many requests.
constexpr double most_seeds = 30;
constexpr double plenty_of_requests = 20'000;
// A quick trial pools at most this many seeds, and replays at most this many bursts.
constexpr std::size_t runs_in_quick_trial = 2;

}  // namespace

Schedule::Schedule(const CardModel& card, const Setup& setup, const TrialOptions& options)
    : card_(card), setup_(setup), options_(options), seeds_(options.seeds.value_or(usual_seeds)) {
  if (options.is_quick) seeds_ = std::min(seeds_, runs_in_quick_trial);
  const CardModel::Device& device = card.device(setup.sharing, setup.instance);
  double kernels_per_s = 0;
  double other_cost_per_s = 0;
  double gpu_load = 0;
  std::multimap<double, Flow, std::greater<>> flows;
  for (const Replica& replica : setup.replicas) {
    const TenantSpec& spec = device.scenario.tenants[replica.tenant];
    const Need& need = card.needs()[replica.tenant];
    const Seconds time =
        mean_time(*spec.profile, setup.sharing == Sharing::infill ? spec.launch_mode()
                                                                  : spec.unmodified_launch_mode());
    const double most = 1 / time.count();
    const double peak = spec.arrivals ? options.load * need.peak.rate / replica.count : most;
    rates_.push_back(spec.arrivals ? options.load * spec.arrivals->rate / replica.count : most);
    if (spec.has_target()) slowest_rate_ = std::min(slowest_rate_.value_or(peak), rates_.back());
    longest_request_ = std::max(longest_request_, time);
    if (spec.arrivals) longest_arriving_ = std::max(longest_arriving_, time);
    kernels_per_s += std::min(peak, most) * mean_steps(*spec.profile);
    gpu_load += std::min(peak, most) * need.gpu_time.count();
    // Offering a request costs as much as two kernels. Dealing costs a little more, since the
    // arrivals of all the tenant's replicas are drawn to find this one's.
    other_cost_per_s += peak * (2 + (0.1 * replica.count));
    if (spec.arrivals && spec.arrivals->traffic)
      flows.emplace(peak / most, Flow{&*spec.arrivals, need.gpu_time.count() / replica.count});
  }
  for (const auto& entry : flows) flows_.push_back(entry.second);
  double cost = setup.sharing == Sharing::in_turn ? cost_in_turn : 1;
  if (setup.sharing == Sharing::gated) cost = cost_gated;
  if (cost == 1 && setup.replicas.size() > 1)
    cost = std::lerp(1, cost_overlapped, std::min(1.0, gpu_load));
  // A card cannot run all the kernels of tenants that would each fill it.
  kernels_per_s /= std::max(1.0, gpu_load / 2);
  affordable_ = Seconds(setup.effort * options.effort * kernels_per_trial /
                        ((cost * kernels_per_s) + other_cost_per_s));
  choose_length();
  choose_runs();
}

void Schedule::choose_length() {
  const Scenario& scenario = card_.scenario();
  // With recorded traffic, half of the budget is kept for the runs that replay bursts.
  const Seconds affordable =
      affordable_ / static_cast<double>(flows_.empty() ? seeds_ : 2 * seeds_);
  const Seconds least = (options_.is_quick ? 3 : 10) * longest_request_;
  const Seconds whole = longest_period(flows_) / options_.load;
  Seconds wanted = std::max({Seconds(200ms), 2 * least, whole <= affordable ? whole : 0s});
  for (std::size_t i = 0; const Replica& replica : setup_.replicas) {
    const TenantSpec& spec = scenario.tenants[replica.tenant];
    const double peak =
        spec.arrivals ? card_.needs()[replica.tenant].peak.rate / spec.arrivals->rate : 1;
    if (spec.has_target() || spec.arrivals)
      wanted = std::max(wanted, Seconds(400 / (rates_[i] * std::min(peak, 3.0))));
    ++i;
  }
  const Seconds most = std::max(least, affordable);
  is_as_given_ = (options_.keeps_duration && !options_.is_quick) ||
                 (scenario.is_duration_given && scenario.duration <= most);
  length_ = is_as_given_
                ? scenario.duration
                : std::chrono::ceil<Duration>(
                      scenario.is_duration_given ? most : std::min({wanted, most, Seconds(24h)}));
}

void Schedule::choose_runs() {
  auto count = static_cast<double>(seeds_);
  if (slowest_rate_ && !options_.seeds) {
    const double requests = *slowest_rate_ * Seconds(length_).count();
    const double affordable = affordable_ / length_;
    count = std::max(count, std::min({affordable, most_seeds, plenty_of_requests / requests}));
    // Runs of the user's length get no close-ups, so only more seeds can test a target.
    const double for_a_test = std::ceil(1.3 * least_for_a_test / requests);
    if (is_as_given_ && !options_.is_quick &&
        for_a_test <= std::min(most_seeds, overdraft * affordable))
      count = std::max(count, for_a_test);
  }
  const std::vector<Seconds> busiest = choose_windows(static_cast<std::size_t>(count));

  // The bursts come first, since they are the likeliest to fail.
  std::span<const Flow> bursty = flows_;
  if (options_.is_quick) bursty = bursty.first(std::min(bursty.size(), runs_in_quick_trial));
  const auto short_length = std::chrono::ceil<Duration>(std::min<Seconds>(
      length_, std::max(5 * longest_arriving_,
                        affordable_ / (2.0 * static_cast<double>(bursty.size()) + 1))));
  const Duration length = is_as_given_ ? length_ : short_length;
  if (length_ < longest_period(flows_) / options_.load) {
    for (const Seconds start : burst_windows(bursty, length, std::span(busiest).first(seeds_)))
      runs_.push_back({start, length, true});
  }
  least_runs_ = runs_.size() + seeds_;
  for (const Seconds start : busiest) runs_.push_back({start, length_});
}

// The very busiest seconds of a day owe much to luck, and a p99 of only those would be far too
// high. So the first window is the busiest of all, and the others are the middles of the busiest
// stretches of ten times their length.
std::vector<Seconds> Schedule::choose_windows(std::size_t count) const {
  const std::uint64_t seed = card_.scenario().seed;
  const Seconds stretch = 10 * length_;
  if (static_cast<double>(seeds_) * stretch > longest_period(flows_))
    return busiest_windows(flows_, length_, count, seed);
  std::vector<Seconds> starts = busiest_windows(flows_, length_, 1, seed);
  for (const Seconds start : busiest_windows(flows_, stretch, count - 1, seed + 1))
    starts.push_back(start + ((stretch - length_) / 2));
  return starts;
}

Schedule::Run Schedule::around_peak(std::size_t replica, double requests) const {
  const Replica& one = setup_.replicas[replica];
  const Peak& peak = card_.needs()[one.tenant].peak;
  if (peak.rate == 0) return {};
  // The limit keeps the length within a `Duration`.
  const Seconds length(std::min(1e9, requests * one.count / (options_.load * peak.rate)));
  return {peak.middle - (length / 2), std::chrono::ceil<Duration>(length)};
}

Schedule::Run Schedule::stress_run(std::size_t replica) const {
  constexpr double enough_requests = 60;
  const Run whole = around_peak(replica, enough_requests);
  const Seconds length = std::max<Seconds>(
      length_, std::min<Seconds>(whole.length, (options_.is_quick ? 1 : 2) * affordable_));
  return {whole.start + ((whole.length - length) / 2), std::chrono::ceil<Duration>(length)};
}

double Schedule::expected_requests(std::size_t replica) const {
  const Replica& one = setup_.replicas[replica];
  const std::optional<Arrivals>& arrivals = card_.scenario().tenants[one.tenant].arrivals;
  double requests = 0;
  for (const Run& run : runs_) {
    requests += arrivals ? options_.load * arrivals->count(run.start, run.length) / one.count
                         : rates_[replica] * Seconds(run.length).count();
  }
  return requests;
}

std::optional<Duration> Schedule::longest_close_up() const {
  if (is_as_given_ || options_.is_quick) return std::nullopt;
  return std::chrono::ceil<Duration>(std::min<Seconds>(24h, overdraft * affordable_));
}

}  // namespace infill
