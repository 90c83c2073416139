#include "report/pages/charts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "report/figures/profile_figures.hpp"

namespace infill {
namespace {

constexpr std::size_t most_series = 9;

// Returns a chart of SM use over time that has no series yet.
Chart use_chart(std::string title) {
  return {Chart::Kind::stacked,
          std::move(title),
          "time, ms",
          "% of the card's SM time",
          {},
          Chart::Series{"the whole card", {{0, 100}}}};
}

Chart policy_use_chart(const Report& report, const PolicyReport& policy, const char* when) {
  Chart chart =
      use_chart(fmt::format("SM use {} packing: {} ({})", when, policy.name, report.source));
  const double length = Micros(report.window.end - report.window.start).count() / 1000;
  for (const TenantReport& tenant : policy.tenants) {
    const std::size_t bins = tenant.sm_use.size();
    if (chart.series.size() <= most_series) {
      chart.series.push_back({printable(tenant.name, 40), std::vector<Chart::Point>(bins + 1)});
    } else {
      chart.series.back().name = "the others";
    }
    for (std::size_t bin = 0; bin <= bins; ++bin) {
      Chart::Point& point = chart.series.back().points[bin];
      point = {length * static_cast<double>(bin) / static_cast<double>(bins),
               point.y + (100 * tenant.sm_use[std::min(bin, bins - 1)])};
    }
  }
  return chart;
}

// Plots each policy's work rate against its worst p99 latency as a multiple of the target. If no
// tenant has a target, each p99 is compared with the tenant's p99 when it runs alone.
Chart latency_chart(const Report& report) {
  const bool has_targets = std::ranges::any_of(
      report.policies[0].tenants, [](auto& tenant) { return tenant.target.has_value(); });
  Chart chart{Chart::Kind::points,
              fmt::format("Latency against throughput ({})", report.source),
              "work rate",
              has_targets ? "worst p99 over its target" : "worst p99 over its p99 alone",
              {},
              Chart::Series{has_targets ? "the target" : "alone", {{0, 1}}}};
  for (const PolicyReport& policy : report.policies) {
    Chart::Series& series = chart.series.emplace_back() = {policy.name, {{policy.work_rate, 0}}};
    for (const TenantReport& tenant : policy.tenants) {
      const std::optional<Duration> measure = has_targets ? tenant.target : tenant.alone_p99;
      if (!measure || tenant.offered == 0) continue;
      if (!tenant.p99) {
        series = {policy.name + " (overloaded, not shown)", {}};
        break;
      }
      series.points[0].y =
          std::max(series.points[0].y, Micros(*tenant.p99) / std::max(*measure, Duration(1)));
    }
  }
  return chart;
}

}  // namespace

Chart scaling_chart(std::span<const Profile* const> profiles) {
  std::vector<std::pair<double, const KernelProfile*>> kernels;
  for (const Profile* profile : profiles) {
    const Duration all = profile->kernel_time();
    for (const KernelProfile& kernel : profile->kernels) {
      if (kernel.total > Duration{} && !keeps_whole_card(kernel))
        kernels.emplace_back(Micros(kernel.total) / all, &kernel);
    }
  }
  std::ranges::stable_sort(kernels, std::greater(),
                           &std::pair<double, const KernelProfile*>::first);
  kernels.resize(std::min(kernels.size(), most_series - 1));
  Chart chart{Chart::Kind::lines,
              "Scaling curves of the longest kernels",
              "SMs",
              "% of its speed on the whole card",
              {},
              Chart::Series{"within tolerance", {{0, 100 / ScalingCurve::tolerance}}}};
  for (const auto& [share, kernel] : kernels) {
    Chart::Series& series = chart.series.emplace_back();
    series.name = fmt::format("{} ({})", printable(short_name(kernel->name), 32),
                              to_string(kernel->scaling.source));
    for (const auto& [sms, time] : kernel->scaling.points) {
      series.points.push_back(
          {static_cast<double>(sms), 100 * (kernel->scaling.points.back().duration / time)});
    }
  }
  return chart;
}

Chart step_chart(const Profile& profile) {
  constexpr std::size_t bins = 460;  // About one for each pixel.
  const auto length_of = [](const RequestProfile* request) {
    Micros length = request->host_time;
    for (const Step& step : request->steps)
      length += std::max(Duration{}, step.gap + step.duration);
    return length;
  };
  std::vector<std::pair<Micros, const RequestProfile*>> requests;
  requests.reserve(profile.requests.size());
  for (const RequestProfile& request : profile.requests)
    requests.emplace_back(length_of(&request), &request);
  const auto median = requests.begin() + ((std::ssize(requests) - 1) / 2);
  std::ranges::nth_element(requests, median);
  const auto [length, request] = *median;

  Chart chart = use_chart("The median step. Where it is blank, the GPU waits");
  const Micros width = std::max(length, Micros(1e-3)) / bins;
  for (std::size_t part = 0; part < Breakdown::launch; ++part) {
    Chart::Series& series = chart.series.emplace_back() = {part_names[part].label, {}};
    for (std::size_t bin = 0; bin <= bins; ++bin)
      series.points.push_back({width.count() * static_cast<double>(bin) / 1000, 0});
  }
  // The profile does not say how the host's time divides between the two ends, so it comes first.
  double at = request->host_time / width;
  for_each_stretch(profile, {request, 1}, [&](const Stretch& stretch) {
    const double from = std::exchange(at, at + (stretch.length / width));
    if (stretch.part == Breakdown::launch) return;
    const double share = stretch.part == Breakdown::useful ? stretch.needed : 1;
    for (auto bin = static_cast<std::size_t>(from); bin < bins && static_cast<double>(bin) < at;
         ++bin) {
      const auto left = static_cast<double>(bin);
      const double covered = 100 * (std::min(at, left + 1) - std::max(from, left));
      chart.series[stretch.part].points[bin].y += covered * share;
      chart.series[Breakdown::idle_sms].points[bin].y += covered * (1 - share);
    }
  });
  std::erase_if(chart.series, [](const Chart::Series& series) {
    return std::ranges::max(series.points, {}, &Chart::Point::y).y == 0;
  });
  return chart;
}

std::vector<Chart> study_charts(const Report& report, const Scenario& scenario) {
  const PolicyReport* const serial = report.find("serial");
  const PolicyReport& before = serial != nullptr ? *serial : report.policies.front();
  std::vector<Chart> charts;
  if (&before != &report.subject()) charts.push_back(policy_use_chart(report, before, "before"));
  charts.push_back(policy_use_chart(report, report.subject(), "after"));
  charts.push_back(latency_chart(report));
  std::vector<const Profile*> profiles;
  for (const TenantSpec* tenant : scenario.distinct_workloads()) {
    if (tenant->role == TenantSpec::Role::member) profiles.push_back(tenant->profile.get());
  }
  charts.push_back(scaling_chart(profiles));
  return charts;
}

}  // namespace infill
