#include "packer/infill/lanes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "packer/infill/constants.hpp"

namespace infill {
namespace {

// A `Bid` says what each size of lane is worth to one batch tenant.
struct Bid {
  std::size_t tenant = 0;
  Duration time{};
  bool is_long = false;         // Whether it has a kernel that would break a target.
  std::vector<double> worth{};  // By the number of groups of SMs.
  int groups = 0;               // The size that it was granted.
};

double slowdown_of(std::span<const Demand> work, int sms, int device_sms, bool uses_curves) {
  Micros time{};
  for (const Demand& step : work) {
    const float slowdown = (uses_curves ? step.slowdown : Slowdown()).on(sms, device_sms);
    time += step.duration * (step.min_sms > sms ? tuned::stray : 1) * slowdown;
  }
  return time > Micros{} ? time / total_time(work) : Slowdown().on(sms, device_sms);
}

// Returns the tenant's weight among the batch tenants. Members divide their group's weight.
double weight_of(const TenantConfig& config, std::span<const Applicant> tenants) {
  if (!config.group) return config.weight;
  double members = 0;
  for (const Applicant& other : tenants)
    members += other.config.group == config.group && !other.config.target ? other.config.weight : 0;
  return config.group_weight * config.weight / members;
}

// Divides `groups` among the bids for the greatest total worth, by dynamic programming. Each gets
// at least one.
void divide(std::span<Bid> bids, int groups) {
  const auto total = static_cast<std::size_t>(groups);
  // best[i][n] is the greatest worth of the first i bids on n groups, and the last one's size then.
  std::vector best(bids.size() + 1,
                   std::vector(total + 1, std::pair(-std::numeric_limits<double>::infinity(), 0)));
  best[0][0].first = 0;
  for (std::size_t i = 0; i < bids.size(); ++i) {
    for (std::size_t n = 1; n <= total; ++n) {
      for (std::size_t size = 1; size <= n; ++size) {
        const std::pair option(best[i][n - size].first + bids[i].worth[size],
                               static_cast<int>(size));
        best[i + 1][n] = std::max(best[i + 1][n], option);
      }
    }
  }
  for (std::size_t i = bids.size(); i > 0; groups -= bids[--i].groups)
    bids[i - 1].groups = best[i][static_cast<std::size_t>(groups)].second;
}

}  // namespace

std::vector<SmSpan> size_lanes(std::span<const Applicant> tenants, const Hardware& hardware,
                               bool uses_curves) {
  const int groups = hardware.sms / hardware.sm_group;
  int spared = groups;  // The groups that every target can do without.
  Micros spare = Micros::max();
  for (const auto& [config, standing, work] : tenants) {
    if (!config.target || standing.is_past_saving) continue;
    spare = std::min<Micros>(spare, standing.spare);
    spared = std::min(spared, groups - 1);
    const double limit = 1 + (tuned::lane_caution * (standing.headroom - 1));
    while (spared > 1 && slowdown_of(work, hardware.sms - (spared * hardware.sm_group),
                                     hardware.sms, uses_curves) > limit)
      --spared;
  }

  std::vector<Bid> bids;
  for (std::size_t i = 0; i < tenants.size() && std::ssize(bids) < groups; ++i) {
    const auto& [config, standing, work] = tenants[i];
    const auto may_narrow = [&](const Demand& step) {
      return step.min_sms < hardware.sms && step.spread > 0;
    };
    if (config.target || config.lane.count > 0 || std::ranges::none_of(work, may_narrow)) continue;
    const Micros longest = std::ranges::max(work, {}, &Demand::duration).duration;
    Bid& bid = bids.emplace_back(
        i, total_time(work), longest > tuned::longest_piece && longest > tuned::blocking * spare);
    bid.worth.resize(static_cast<std::size_t>(groups) + 1);
    for (int size = 1; size <= groups; ++size) {
      bid.worth[static_cast<std::size_t>(size)] =
          -weight_of(config, tenants) *
          std::log(slowdown_of(work, size * hardware.sm_group, hardware.sms, uses_curves));
    }
  }
  // The order in which the tenants joined must not matter.
  std::ranges::stable_sort(bids, {},
                           [](const Bid& bid) { return std::pair(!bid.is_long, bid.time); });
  const auto longs = static_cast<std::size_t>(std::ranges::count_if(bids, &Bid::is_long));
  std::vector<SmSpan> lanes(tenants.size());
  if (bids.size() == 1 && longs == 0 && (spare == Micros::max() || tuned::lone_lane == 0))
    return lanes;
  divide(bids,
         bids.size() == 1 && longs == 0 ? static_cast<int>(groups * tuned::lone_lane) : groups);
  spared = std::max(spared, static_cast<int>(longs));
  int taken = 0;
  for (const Bid& bid : std::span(bids).first(longs)) taken += bid.groups;
  if (taken > spared) {
    divide(std::span(bids).first(longs), spared);
    divide(std::span(bids).subspan(longs), groups - spared);
  }
  for (int first = 0; const Bid& bid : bids) {
    // The lane that reaches the last group also takes the SMs that make no whole group.
    const int end =
        first + bid.groups == groups ? hardware.sms : (first + bid.groups) * hardware.sm_group;
    lanes[bid.tenant] = {first * hardware.sm_group, end - (first * hardware.sm_group)};
    first += bid.groups;
  }
  return lanes;
}

void SplitTrial::restart(std::size_t tenants) {
  work_.assign(tenants, {});
  elapsed_ = {};
  rounds_ = 0;
  scores_ = {};
}

void SplitTrial::advance(Micros time, const FairShares& shares) noexcept {
  elapsed_ += time;
  if (elapsed_ < tuned::trial) return;
  double score = 0;
  double weights = 0;
  for (const auto& [served, id] : shares.busy()) {
    if (work_[id] < tuned::longest_segment && elapsed_ < 10 * tuned::trial) return;
    score += shares.weight(id) * std::log((work_[id] + tuned::shortest_piece) / elapsed_);
    weights += shares.weight(id);
  }
  std::ranges::fill(work_, Micros{});
  elapsed_ = {};
  auto& [mean, rounds] = scores_[is_split_ ? 1 : 0];
  mean += std::max(1 / ++rounds, tuned::memory) * ((score / weights) - mean);
  const auto every = static_cast<int>(tuned::trial_every);
  const bool tries_other = ++rounds_ == 8 || rounds_ % every == 0;
  is_split_ = (scores_[0].rounds == 0 || scores_[1].mean >= scores_[0].mean) != tries_other;
}

}  // namespace infill
