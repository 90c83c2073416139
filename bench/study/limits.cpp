#include "bench/study/limits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/steps/breakdown.hpp"

namespace infill {
namespace {

// A tenant counts as launch-bound if it would run at least this many times as fast as a graph.
constexpr double launch_bound_gain = 1.5;
// A tenant with at least this share counts as running as fast as it does alone.
constexpr double undisturbed_share = 0.9;

Micros total_time_alone(const Profile& profile, LaunchMode mode) {
  Micros total{};
  for (const RequestProfile& request : profile.requests) total += replay_time(request, mode);
  return total;
}

// Returns the fraction of the kernel time that is spent in kernels which saturate the card. Such a
// kernel does not fit beside a copy of itself, or needs most of the SMs or of DRAM's time.
double saturating_share(const Profile& profile) {
  Duration saturating{};
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.is_collective) continue;
    const Demand demand = kernel_demand(kernel.footprint, {}, profile.gpu);
    if (!fit_together(demand, demand) || kernel.dram_share >= 0.7 ||
        needed_point(kernel).sms >= 0.7 * profile.gpu.sms) {
      saturating += kernel.total;
    }
  }
  return saturating > Duration{} ? Micros(saturating) / profile.kernel_time() : 0;
}

// Returns how many times as fast the tenant would run as a graph. A graph does not shorten its data
// loader or its other host work.
double gain_from_capture(const Profile& profile, LaunchMode mode) {
  const Micros now = total_time_alone(profile, mode);
  const Micros graph = total_time_alone(profile, LaunchMode::graph);
  if (mode != LaunchMode::recorded) return now / graph;
  const Waits waits = waits_of(profile);
  return now / std::max<Micros>(graph, now - std::max(waits.launch, waits.capturable));
}

// Returns a limit if the tenant runs as recorded, and its GPU then mostly waits for the data loader
// or for the host.
std::optional<Limit> host_limit(const TenantSpec& spec, bool is_launch_bound) {
  constexpr double least_loader_share = 0.1;
  constexpr double least_host_share = 0.3;
  if (spec.launch_mode() != LaunchMode::recorded || !spec.has_kernels()) return std::nullopt;
  const Profile& profile = *spec.profile;
  const auto steps = static_cast<double>(profile.requests.size());
  const Micros all = total_time_alone(profile, LaunchMode::recorded);
  const Waits waits = waits_of(profile);
  const Duration loader = waits.loader.value_or(Duration{});
  if (loader >= least_loader_share * all && loader >= waits.capturable) {
    return Limit{"loader",
                 fmt::format("alone it takes {} a step, {} of it in the data loader",
                             format_time(all / steps), format_time(waits.in_loader / steps))};
  }
  const Micros idle = all - total_time_alone(profile, LaunchMode::graph);
  if (is_launch_bound || spec.arrivals || idle < least_host_share * all) return std::nullopt;
  return Limit{"host",
               fmt::format("alone it takes {} a step, and for {} of it the GPU waits for the host",
                           format_time(all / steps), format_time(idle / steps))};
}

Limit held_back(const TenantReport& tenant) {
  return {"held back", fmt::format("for {:.0f}% of the time, the policy keeps its work on the host "
                                   "for the sake of other tenants' targets",
                                   100 * tenant.held_share)};
}

// Returns the tenant that takes most from the one at `index`, or null if none takes an undue part.
// A tenant does so if it is overloaded even alone, or has twice as much for its weight as batch
// work.
const TenantReport* culprit_for(std::size_t index, const Scenario& scenario,
                                const PolicyReport& policy) {
  const TenantReport& victim = policy.tenants[index];
  const TenantReport* culprit = nullptr;
  for (std::size_t i = 0; i < policy.tenants.size(); ++i) {
    const TenantReport& other = policy.tenants[i];
    const bool has_more = other.share / scenario.tenants[i].weight >
                          2 * victim.share / scenario.tenants[index].weight;
    const bool is_undue =
        scenario.tenants[index].arrivals
            ? other.overloaded_alone
            : has_more && (other.overloaded_alone || !scenario.tenants[i].arrivals);
    if (i != index && is_undue && (culprit == nullptr || other.share > culprit->share))
      culprit = &other;
  }
  return culprit;
}

Limit taken_by(const TenantReport& culprit) {
  return {"other tenants",
          fmt::format("{} {}takes a share of {:.2f}", printable(culprit.name, 40),
                      culprit.overloaded_alone ? "is overloaded, and " : "", culprit.share)};
}

Limit overload_of(const TenantReport& tenant) {
  if (tenant.overloaded_alone) {
    return {
        "overloaded",
        fmt::format("requests came faster than they ended: {} of {} were left when they stopped",
                    tenant.backlog, tenant.offered)};
  }
  return {"other tenants",
          fmt::format(
              "it keeps up alone, but beside them {} of {} requests were left when they stopped",
              tenant.backlog, tenant.offered)};
}

// Returns the first cause that applies. `yields` says whether any other tenant has a target.
Limit limit_of(const TenantSpec& spec, const TenantReport& tenant, const TenantReport* culprit,
               bool yields) {
  const bool suffers = spec.arrivals ? tenant.overloaded || tenant.target_met == false
                                     : tenant.share < undisturbed_share;
  const bool misses_alone =
      tenant.overloaded_alone || (tenant.target && tenant.alone_p99 > tenant.target);
  if (suffers && !misses_alone && culprit != nullptr) return taken_by(*culprit);
  if (tenant.overloaded) return overload_of(tenant);
  if (auto limit = host_limit(spec, tenant.capture_gain.has_value())) return *std::move(limit);
  if (tenant.capture_gain) {
    return {"launch-bound",
            fmt::format("the GPU waits for the host between kernels; captured as a graph it would "
                        "run {:.1f}x as fast (predicted)",
                        *tenant.capture_gain)};
  }
  if (spec.arrivals) {
    if (tenant.target_met.value_or(true)) return {"arrivals", "it keeps up with its requests"};
    if (tenant.alone_p99 && tenant.target && *tenant.alone_p99 <= *tenant.target) {
      if (yields && tenant.held_share > tenant.share / 2) return held_back(tenant);
      return {"other tenants", "their work delays it past a target that it meets alone"};
    }
    return {"own kernels", "it misses its target even alone"};
  }
  if (tenant.share < undisturbed_share && tenant.held_share > (1 - tenant.share) / 2 && yields) {
    return held_back(tenant);
  }
  if (const double share = saturating_share(*spec.profile); share >= 0.7) {
    return {"saturated",
            fmt::format("for {:.0f}% of their time its kernels {} the SMs or DRAM, so they gain "
                        "little beside others like them",
                        100 * share,
                        guessed_share(*spec.profile) > share / 2 ? "are guessed to fill" : "fill")};
  }
  if (tenant.share >= undisturbed_share) return {"own kernels", "it runs about as fast as alone"};
  return {"other tenants", "it waits for them, or shares SMs and DRAM with them"};
}

}  // namespace

std::optional<double> capture_gain(const TenantSpec& spec, LaunchMode mode) {
  if (mode == LaunchMode::graph || !spec.has_kernels()) return std::nullopt;
  const double gain = gain_from_capture(*spec.profile, mode);
  return gain >= launch_bound_gain ? std::optional(gain) : std::nullopt;
}

void explain_limits(const Scenario& scenario, PolicyReport& policy) {
  const auto targets = std::ranges::count(scenario.tenants, true, &TenantSpec::has_target);
  const TenantReport& strayer =
      *std::ranges::max_element(policy.tenants, {}, &TenantReport::off_lane_share);
  for (std::size_t index = 0; TenantReport & tenant : policy.tenants) {
    const TenantReport* const culprit = culprit_for(index, scenario, policy);
    const TenantSpec& spec = scenario.tenants[index++];
    tenant.capture_gain = capture_gain(spec, spec.launch_mode());
    tenant.limit = limit_of(spec, tenant, culprit, targets > (spec.has_target() ? 1 : 0));
    const bool suffers = tenant.overloaded || tenant.limit.cause == "other tenants";
    const double strayed = strayer.off_lane_share.value_or(0);
    if (suffers && &tenant != &strayer && strayed >= 0.05) {
      tenant.limit.detail += fmt::format("; {} left its lane for {:.0f}% of its time",
                                         printable(strayer.name, 40), 100 * strayed);
    }
  }
}

}  // namespace infill
