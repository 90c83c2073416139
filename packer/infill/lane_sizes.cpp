#include "packer/infill/lane_sizes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "packer/infill/constants.hpp"

namespace infill {
namespace {

// A `Bid` says what each size of lane is worth to one batch tenant.
struct Bid {
  std::size_t tenant = 0;
  bool is_long = false;         // Whether it has a kernel that would break a target.
  Duration time{};              // The time of its typical work.
  std::vector<double> worth{};  // By the number of groups of SMs, from 1.
  int groups = 0;               // The size that it is granted.
};

// Returns the worth of each size: the tenant's weight times the logarithm of its speed there.
std::vector<double> worth_to(const Applicant& tenant, std::span<const Applicant> all,
                             const Hardware& hardware) {
  double members = 0;
  int batch = 0;
  for (const auto& [config, standing, work] : all) {
    batch += config.target ? 0 : 1;
    if (!config.target && config.group == tenant.config.group) members += config.weight;
  }
  const double weight =
      tenant.config.weight * (tenant.config.group ? tenant.config.group_weight / members : 1);
  const int equal_part = std::max(1, hardware.sms / std::max(1, batch));
  std::vector<double> worth;
  for (int sms = hardware.sm_group; sms <= hardware.sms; sms += hardware.sm_group) {
    Micros time = Duration(1);
    for (const Demand& step : tenant.work) {
      // A kernel that does not fit the lane runs on the whole device. It shares that with the other
      // batch tenants, so it is taken to get an equal part of the SMs, whatever its lane's size.
      const bool strays = step.min_sms > sms;
      const int used = strays ? equal_part : sms;
      time +=
          step.duration * (strays ? tuned::stray_cost : 1) * step.slowdown.on(used, hardware.sms);
    }
    worth.push_back(weight * ((tuned::equal_pull * std::log(sms)) - std::log(time.count())));
  }
  return worth;
}

// Divides `groups` among the bids for the greatest total worth, by dynamic programming. Each bid
// gets at least one.
void divide(std::span<Bid> bids, int groups) {
  const auto total = static_cast<std::size_t>(groups);
  // best[i][n] is the greatest worth of the first i bids on n groups, and the last one's size then.
  std::vector best(bids.size() + 1,
                   std::vector(total + 1, std::pair(-std::numeric_limits<double>::infinity(), 0)));
  best[0][0].first = 0;
  for (std::size_t i = 0; i < bids.size(); ++i) {
    for (std::size_t n = 1; n <= total; ++n) {
      for (std::size_t size = 1; size <= n; ++size) {
        const double worth = best[i][n - size].first + bids[i].worth[size - 1];
        best[i + 1][n] = std::max(best[i + 1][n], {worth, static_cast<int>(size)});
      }
    }
  }
  for (std::size_t i = bids.size(); i > 0; --i) {
    bids[i - 1].groups = best[i][static_cast<std::size_t>(groups)].second;
    groups -= bids[i - 1].groups;
  }
}

// Returns the most groups of SMs that a tenant with a target can do without, and at least 1.
int groups_spared_by(const Applicant& tenant, const Hardware& hardware) {
  const Slowdown slowdown = tenant.work.empty() ? Slowdown() : mean_demand(tenant.work).slowdown;
  const double limit = 1 + (tuned::lane_caution * (tenant.standing.headroom - 1));
  const int all = hardware.sms / hardware.sm_group;
  int groups = all - 1;
  while (groups > 1 && slowdown.on((all - groups) * hardware.sm_group, hardware.sms) > limit)
    --groups;
  return groups;
}

}  // namespace

std::vector<SmSpan> size_lanes(std::span<const Applicant> tenants, const Hardware& hardware) {
  const int groups = hardware.sms / hardware.sm_group;
  int spared = groups;
  std::vector<Standing> targets;
  bool has_tight_target = false;
  for (const Applicant& tenant : tenants) {
    if (!tenant.config.target || tenant.standing.is_past_saving) continue;
    spared = std::min(spared, groups_spared_by(tenant, hardware));
    has_tight_target |=
        tenant.standing.headroom < tuned::tight_headroom && tenant.standing.load > tuned::busy_load;
    // A lane takes time to build, so a kernel gets one well before it needs one.
    targets.push_back({.spare = tenant.standing.spare / tuned::lane_ahead,
                       .sensitivity = tenant.standing.sensitivity});
  }

  std::vector<Bid> bids;
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    const auto& [config, standing, work] = tenants[i];
    const auto may_narrow = [&](const Demand& step) {
      return step.min_sms < hardware.sms && step.spread > 0;
    };
    if (config.target || config.lane.count > 0 || std::ranges::none_of(work, may_narrow)) continue;
    Bid& bid =
        bids.emplace_back(i, false, total_time(work), worth_to(tenants[i], tenants, hardware));
    for (const Demand& step : work) {
      for (const Standing& target : targets)
        bid.is_long |= may_narrow(step) && is_too_long(step, target);
    }
    // Elastic kernels shrink to their part of every SM, which needs no lane.
    if (!bid.is_long && std::ranges::all_of(work, &Demand::is_elastic)) bids.pop_back();
  }
  // Long kernels come first. The order in which the tenants joined must not matter.
  std::ranges::stable_sort(
      bids, {}, [](const Bid& bid) { return std::tuple(!bid.is_long, bid.time, bid.worth); });
  bids.resize(std::min(bids.size(), static_cast<std::size_t>(groups)));
  const auto longs =
      std::span(bids).first(static_cast<std::size_t>(std::ranges::count_if(bids, &Bid::is_long)));
  divide(bids, groups);
  spared = std::max(spared, static_cast<int>(longs.size()));
  if (std::transform_reduce(longs.begin(), longs.end(), 0, std::plus(), std::mem_fn(&Bid::groups)) >
      spared) {
    divide(longs, spared);
    divide(std::span(bids).subspan(longs.size()), groups - spared);
  } else if (bids.size() == 1) {
    // A lone tenant has no one to split the device with, but a lane lets it go on beside a target.
    if (!has_tight_target) return std::vector<SmSpan>(tenants.size());
    bids[0].groups = groups / 2;
  }

  std::vector<SmSpan> lanes(tenants.size());
  for (int end = hardware.sms; const Bid& bid : bids) {
    // The first bid also takes the SMs at the end that make no whole group.
    const int first = ((end / hardware.sm_group) - bid.groups) * hardware.sm_group;
    lanes[bid.tenant] = {first, end - first};
    end = first;
  }
  return lanes;
}

}  // namespace infill
