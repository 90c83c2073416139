#include "bench/study/sm_use.hpp"

#include <algorithm>

namespace infill {
namespace {

constexpr int bins = 160;

// Returns one `SmUse` for each request that the first run kept. A request that was launched
// early counts from the end of the previous request on its stream.
std::vector<SmUse> whole_requests(const ScenarioRunner& runner, const PolicyReport& policy) {
  std::vector<SmUse> uses;
  for (std::size_t i = 0; i < policy.tenants.size(); ++i) {
    const TenantRun& run = policy.tenants[i].runs[0];
    const std::vector<Micros>& needed = runner.alone_results(run.tenant).needed_sm_time;
    for (const auto& [index, arrival, started, finished] : run.requests)
      uses.push_back({i, {started, finished}, needed[index]});
  }
  std::ranges::sort(uses, {}, [](const SmUse& use) { return use.time.end; });
  const bool has_one_stream = policy.choice.name == "serial";
  std::vector<Duration> free_at(policy.tenants.size());
  for (SmUse& use : uses) {
    use.time.start = std::max(
        use.time.start, std::exchange(free_at[has_one_stream ? 0 : use.tenant], use.time.end));
  }
  return uses;
}

}  // namespace

void chart_sm_use(const ScenarioRunner& runner, PolicyReport& policy) {
  std::vector<SmUse> uses;
  for (TenantReport& tenant : policy.tenants) {
    tenant.sm_use.assign(bins, 0);
    uses.insert(uses.end(), tenant.runs[0].watched.begin(), tenant.runs[0].watched.end());
  }
  if (uses.empty()) uses = whole_requests(runner, policy);
  const Interval window = runner.window();
  const Micros width = Micros(std::max(Duration(1), window.end - window.start)) / bins;
  for (const auto& [tenant, time, needed] : uses) {
    const double from = (time.start - window.start) / width;
    const double to = std::max((time.end - window.start) / width, from + 1e-6);
    for (auto bin = static_cast<int>(std::clamp<double>(from, 0, bins));
         bin < std::min<double>(to, bins); ++bin) {
      const double part =
          (std::min<double>(to, bin + 1) - std::max<double>(from, bin)) / (to - from);
      policy.tenants[tenant].sm_use[static_cast<std::size_t>(bin)] += part * (needed / width);
    }
  }
  // Kernels of different tenants can be on the same SM, which then counts once.
  for (std::size_t bin = 0; bin < bins; ++bin) {
    double sum = 0;
    for (const TenantReport& tenant : policy.tenants) sum += tenant.sm_use[bin];
    for (TenantReport& tenant : policy.tenants) tenant.sm_use[bin] /= std::max(1.0, sum);
  }
}

}  // namespace infill
