#include "bench/scenario/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/input/dates.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

constexpr Seconds day = 24h;

std::vector<Flow> flows_of(const Scenario& scenario) {
  std::vector<Flow> flows;
  for (const TenantSpec& tenant : scenario.tenants) {
    if (tenant.arrivals && tenant.arrivals->traffic)
      flows.push_back({&*tenant.arrivals, mean_time(*tenant.profile, LaunchMode::graph).count()});
  }
  return flows;
}

std::string format_rate(double rate) {
  return rate < 100 ? fmt::format("{:.3g}", rate) : fmt::format("{:.0f}", rate);
}

std::string format_length(Seconds length) {
  if (length < 10min) return format_time(length);
  if (length < 2h) return fmt::format("{:.0f} min", length / 1min);
  return length < 3 * day ? fmt::format("{:.1f} h", length / 1h)
                          : fmt::format("{:.1f} days", length / day);
}

// Returns a time of the timeline as the traffic's file would give it.
std::string format_place(const Arrivals& arrivals, Seconds time) {
  const Traffic& traffic = *arrivals.traffic;
  Seconds place = arrivals.to_traffic(time);
  place -= std::floor(place / traffic.period()) * traffic.period();
  return traffic.clock ? format_date(*traffic.clock + place) + " UTC"
                       : format_length(place) + " into the file";
}

}  // namespace

void align_traffic(std::span<TenantSpec> tenants) {
  std::optional<Seconds> earliest;
  Seconds longest{};
  for (const TenantSpec& tenant : tenants) {
    if (!tenant.arrivals || !tenant.arrivals->traffic) continue;
    const Traffic& traffic = *tenant.arrivals->traffic;
    if (traffic.clock) earliest = std::min(earliest.value_or(*traffic.clock), *traffic.clock);
    longest = std::max(longest, traffic.period());
  }
  std::map<const Traffic*, int> uses;
  for (TenantSpec& tenant : tenants) {
    if (!tenant.arrivals || !tenant.arrivals->traffic) continue;
    Arrivals& arrivals = *tenant.arrivals;
    const Traffic& traffic = *arrivals.traffic;
    if (traffic.clock && earliest) arrivals.start = *traffic.clock - *earliest;
    if (arrivals.start > 0.9 * longest) {
      arrivals.start =
          Seconds(traffic.period() > day / 2 ? std::remainder(arrivals.start / day, 1) * day : 0s);
    }
    // Tenants with the same file have the same peaks, but real ones would not get each request at
    // the same instant. Multiples of the golden ratio spread any number of them evenly.
    constexpr double golden = 0.618'033'988'75;
    arrivals.start +=
        std::fmod(golden * uses[&traffic]++, 1) * std::min<Seconds>(100ms, arrivals.period() / 20);
  }
}

Seconds mean_time(const Profile& profile, LaunchMode mode, const HostCosts& costs) noexcept {
  Seconds total{};
  for (const RequestProfile& request : profile.requests) total += replay_time(request, mode, costs);
  return total / static_cast<double>(profile.requests.size());
}

double mean_steps(const Profile& profile) noexcept {
  double steps = 0;
  for (const RequestProfile& request : profile.requests)
    steps += static_cast<double>(request.steps.size());
  return steps / static_cast<double>(profile.requests.size());
}

void lengthen_for_rates(Scenario& scenario) {
  // A run of this many steps takes a second or two. It may take five times as long if that gets
  // every target tested.
  constexpr double affordable_steps = 4e6;
  double steps_per_s = 0;
  double mean_steps_per_s = 0;
  Seconds wanted = longest_period(flows_of(scenario));
  Seconds for_a_test{};
  for (const TenantSpec& tenant : std::span(scenario.tenants).first(scenario.members())) {
    const double most = 1 / mean_time(*tenant.profile, tenant.launch_mode()).count();
    const double rate = tenant.arrivals ? tenant.arrivals->rate : most;
    // A run replays the peak.
    const double peak = tenant.arrivals ? peak_of(*tenant.arrivals).rate : most;
    steps_per_s += std::max(peak, std::min(peak, most) * mean_steps(*tenant.profile));
    mean_steps_per_s += std::max(rate, std::min(rate, most) * mean_steps(*tenant.profile));
    if (!tenant.arrivals && !tenant.has_target()) continue;
    wanted = std::max(wanted, Seconds((tenant.has_target() ? 1100 : 20) / rate));
    if (tenant.has_target()) for_a_test = std::max(for_a_test, Seconds(150 / rate));
  }
  Seconds length = std::min(wanted, Seconds(affordable_steps / steps_per_s));
  if (for_a_test.count() * mean_steps_per_s < 5 * affordable_steps)
    length = std::max(length, for_a_test);
  scenario.duration = std::max<Duration>(
      scenario.duration, std::chrono::ceil<std::chrono::milliseconds>(std::min(length, 7 * day)));
}

std::vector<Seconds> windows_of_run(const Scenario& scenario, std::size_t run) {
  const std::vector<Flow> flows = flows_of(scenario);
  // Each burst that the busiest window lacks gets a window too. That makes all of them shorter,
  // which may leave another burst out.
  for (std::size_t count = 1;; ++count) {
    const Seconds length = Seconds(scenario.duration) / static_cast<double>(count);
    const Seconds busiest = busiest_windows(flows, length, run + 1, scenario.seed).back();
    std::vector<Seconds> starts = burst_windows(flows, length, {&busiest, 1});
    if (starts.size() >= count) continue;
    // The busiest comes last, because overload is judged by what is left when the run ends.
    starts.resize(count, busiest);
    return starts;
  }
}

std::vector<std::string> describe_traffic(const Scenario& scenario) {
  std::vector<std::string> lines;
  std::set<std::pair<const Traffic*, double>> described;
  for (const Flow& flow : flows_of(scenario)) {
    const Arrivals& arrivals = *flow.arrivals;
    const Traffic& traffic = *arrivals.traffic;
    if (!described.emplace(&traffic, arrivals.rate).second) continue;
    lines.push_back(fmt::format(
        "{}: {:.0f} requests in {}, {} a second on average and {} at the peak; the sharpest "
        "burst is at {}",
        traffic.origin, traffic.requests() * arrivals.density(), format_length(arrivals.period()),
        format_rate(arrivals.rate), format_rate(peak_of(arrivals).rate),
        format_place(arrivals, arrivals.to_timeline(traffic.sharpest_burst()))));
  }
  return lines;
}

std::vector<std::string> describe_replay(const Scenario& scenario, std::size_t runs) {
  std::vector<std::string> lines = describe_traffic(scenario);
  const std::vector<Flow> flows = flows_of(scenario);
  if (flows.empty()) return lines;
  if (scenario.duration >= longest_period(flows)) {
    lines.emplace_back("each run replays all of this, and repeats it as needed");
    return lines;
  }
  const Arrivals& longest = *std::ranges::max(flows, {}, [](const Flow& flow) {
                               return flow.arrivals->period();
                             }).arrivals;
  const std::vector<Seconds> windows = windows_of_run(scenario, 0);
  const Seconds length = Seconds(scenario.duration) / static_cast<double>(windows.size());
  lines.push_back(fmt::format("the {}run replays only the busiest {}, around {}{}{}",
                              runs > 1 ? "first " : "", format_length(length),
                              format_place(longest, windows.back() + (length / 2)),
                              windows.size() > 1 ? ", and as long around each sharpest burst" : "",
                              runs > 1 ? "; each later run takes the next busiest" : ""));
  return lines;
}

}  // namespace infill
