#include "bench/study/report.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "bench/study/statistics.hpp"
#include "profiler/steps/breakdown.hpp"

namespace infill {
namespace {

// Holds the sums over one or more runs from which the shares are computed.
struct Totals {
  explicit Totals(std::size_t tenants) : alone(tenants) {}

  void add(const ScenarioRunner& runner, const MixRun& run) {
    Duration end = runner.scenario().duration;
    for (std::size_t i = 0; i < run.size(); ++i) {
      const AloneResults& alone_results = runner.alone_results(run[i].tenant);
      for (std::size_t index = 0; index < alone_results.time_alone.size(); ++index) {
        const auto count = static_cast<double>(run[i].completed_by_index[index]);
        alone[i] += count * alone_results.time_alone[index];
        all += count * alone_results.time_alone[index];
        needed.add(alone_results.needed_time[index], count);
      }
      end = std::max(end, run[i].last_end);
    }
    elapsed += end;
    busy += run[0].mix_busy;
  }

  [[nodiscard]] double work_rate() const { return all / elapsed; }
  [[nodiscard]] std::optional<double> saved_share() const {
    return all > Micros{} ? std::optional(1 - (busy / all)) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> reclaimable_share() const {
    return all > Micros{} ? std::optional(1 - (needed.packed() / all)) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> reclaimed_share() const {
    if (reclaimable_share().value_or(0) < 0.05) return std::nullopt;
    return (all - busy) / (all - needed.packed());
  }
  [[nodiscard]] double geometric_mean_share() const {
    double product = 1;
    for (const Micros own : alone)
      product *= std::pow(own / elapsed, 1.0 / static_cast<double>(alone.size()));
    return product;
  }

  // The total time alone of each tenant.
  std::vector<Micros> alone;
  Micros all{};       // The total time alone of all tenants.
  NeededTime needed;  // The needed time of the completed requests.
  Micros busy{};      // The time during which any request was under way.
  Micros elapsed{};
};

// Returns a figure's margin of error over the seeds, or nullopt if it is undefined for any seed.
template <class Sample, class Figure>
Margin margin_over(const std::vector<Sample>& samples, Figure figure) {
  std::vector<double> values;
  for (const Sample& sample : samples) {
    const std::optional<double> value = std::invoke(figure, sample);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return margin_of_error(values);
}

// With too few requests for a p99, a target is still missed if no request can be that quick, or if
// the longest two missed it, which even a hundred requests would not make up for.
void judge_target(TenantReport& tenant, std::span<const TenantRun> runs, Micros quickest) {
  const auto is_within = [&](std::optional<Duration> time) {
    return time && tenant.target && *time <= *tenant.target;
  };
  if (tenant.offered >= least_for_a_test) {
    tenant.target_met = is_within(tenant.p99);
    return;
  }
  const auto offered = static_cast<double>(tenant.offered);
  const bool missed_twice =
      tenant.offered >= 2 && !is_within(latency_percentile(runs, (offered - 1) / offered));
  tenant.is_untested = !missed_twice && (!tenant.target || quickest <= *tenant.target);
  tenant.target_met = tenant.is_untested;
}

TenantReport report_tenant(const TenantSpec& spec, const AloneResults& alone_results,
                           std::vector<TenantRun> runs, Micros alone, Seconds elapsed) {
  TenantReport tenant{.name = spec.name,
                      .share = alone / elapsed,
                      .p50 = latency_percentile(runs, 0.5),
                      .p99 = latency_percentile(runs, 0.99),
                      .max = latency_percentile(runs, 1),
                      .alone_p99 = latency_percentile(alone_results.runs, 0.99),
                      .target = target_of(spec, alone_results.runs)};
  tenant.lane_sms = runs[0].lane_sms;
  tenant.time_range = spec.profile->time_range;
  tenant.left_out_share = left_out_share(*spec.profile);
  for (const TenantRun& run : runs) {
    tenant.offered += run.offered;
    tenant.completed += run.completed;
    tenant.backlog += run.backlog;
    tenant.held_share += run.held / elapsed;
    if (run.off_lane_share) {
      tenant.off_lane_share = tenant.off_lane_share.value_or(0) +
                              (*run.off_lane_share / static_cast<double>(runs.size()));
    }
    tenant.overloaded |= spec.arrivals && is_overloaded(run);
  }
  tenant.overloaded_alone = spec.arrivals && std::ranges::any_of(alone_results.runs, is_overloaded);
  tenant.completed_per_s = static_cast<double>(tenant.completed) / elapsed.count();
  if (spec.has_target()) judge_target(tenant, runs, std::ranges::min(alone_results.time_alone));
  tenant.p99_margin_us = margin_over(runs, [](const TenantRun& run) {
    const std::optional<Micros> p99 = latency_percentile({&run, 1}, 0.99);
    return p99 ? std::optional(p99->count()) : std::nullopt;
  });
  tenant.runs = std::move(runs);
  return tenant;
}

}  // namespace

PolicyReport report_policy(const ScenarioRunner& runner, std::vector<MixRun> runs) {
  const std::vector<TenantSpec>& specs = runner.scenario().tenants;
  const std::size_t tenants = runs[0].size();
  Totals pooled(tenants);
  std::vector<Totals> each;
  for (const MixRun& run : runs) {
    pooled.add(runner, run);
    each.emplace_back(tenants).add(runner, run);
  }
  PolicyReport report{.work_rate = pooled.work_rate(),
                      .saved_share = pooled.saved_share(),
                      .reclaimed_share = pooled.reclaimed_share(),
                      .reclaimable_share = pooled.reclaimable_share(),
                      .gpu_seconds_saved = Seconds(pooled.all - pooled.busy).count(),
                      .geometric_mean_share = pooled.geometric_mean_share(),
                      .work_rate_margin = margin_over(each, &Totals::work_rate),
                      .saved_margin = margin_over(each, &Totals::saved_share),
                      .reclaimed_margin = margin_over(each, &Totals::reclaimed_share),
                      .geometric_mean_margin = margin_over(each, &Totals::geometric_mean_share)};
  for (std::size_t i = 0; i < tenants; ++i) {
    const std::size_t tenant = runs[0][i].tenant;
    std::vector<TenantRun> own;
    own.reserve(runs.size());
    for (MixRun& run : runs) own.push_back(std::move(run[i]));
    report.tenants.push_back(report_tenant(specs[tenant], runner.alone_results(tenant),
                                           std::move(own), pooled.alone[i], pooled.elapsed));
    report.has_whole_load &= runner.scenario().is_measured() || specs[tenant].profile->complete;
    report.tenants.back().share_margin =
        margin_over(each, [i](const Totals& one) { return one.alone[i] / one.elapsed; });
  }
  for (TenantReport& tenant : report.tenants)
    tenant.is_untested |= !report.has_whole_load && tenant.target_met == true;
  return report;
}

bool PolicyReport::targets_met() const noexcept {
  return std::ranges::all_of(tenants, [](const auto& t) { return t.target_met.value_or(true); });
}

bool PolicyReport::is_overloaded() const noexcept {
  return std::ranges::any_of(tenants, &TenantReport::overloaded);
}

bool PolicyReport::is_tested() const noexcept {
  return has_whole_load && std::ranges::none_of(tenants, &TenantReport::is_untested);
}

const char* PolicyReport::verdict() const noexcept {
  if (is_overloaded()) return "overloaded";
  if (!targets_met()) return "targets missed";
  return is_tested() ? "ok" : "untested";
}

const PolicyReport* Report::find(std::string_view name) const noexcept {
  const auto found = std::ranges::find(policies, name, &PolicyReport::name);
  return found == policies.end() ? nullptr : &*found;
}

std::vector<const PolicyReport*> Report::rivals() const {
  std::vector<const PolicyReport*> found;
  for (const PolicyReport& policy : policies) {
    if (&policy != &subject() && policy.choice.name != "infill") found.push_back(&policy);
  }
  return found;
}

const PolicyReport* Report::best_rival() const {
  std::vector<const PolicyReport*> good = rivals();
  std::erase_if(good, [](auto* rival) { return rival->is_overloaded() || !rival->targets_met(); });
  return good.empty() ? nullptr : std::ranges::max(good, {}, &PolicyReport::saved_share);
}

std::optional<double> Report::gain_over_streams() const noexcept {
  const PolicyReport* const streams = find("streams");
  const PolicyReport* const packed = find("infill");
  if (streams == nullptr || packed == nullptr || !streams->targets_met()) return std::nullopt;
  return packed->geometric_mean_share / streams->geometric_mean_share;
}

}  // namespace infill
