#include "bench/card/calibrate.hpp"

#include <cmath>

#include "bench/study/study.hpp"

namespace infill {
namespace {

// Returns the candidate with the least loss. The earlier candidate wins a tie.
template <class Loss>
double best_of(std::initializer_list<double> candidates, Loss loss) {
  std::vector<std::pair<double, double>> losses;
  for (const double candidate : candidates) losses.emplace_back(loss(candidate), candidate);
  return std::ranges::min(losses, {}, &std::pair<double, double>::first).second;
}

double squared_log(double ratio) { return std::pow(std::log(ratio), 2); }

// Returns the factor on an SM's DRAM bandwidth that best fits a memory-bound kernel's measured
// curve. The kernel's counters are dropped first, because a recording would not have them.
double fit_sm_bandwidth(KernelProfile streaming, const GpuSpec& gpu) {
  if (streaming.scaling.source == Source::predicted) return 1;
  streaming.counters = {};
  return best_of(
      {1, 0.25, 0.35, 0.5, 0.6, 0.7, 0.85, 1.2, 1.4, 1.7, 2, 2.8, 4}, [&](double factor) {
        const ScalingModel model(streaming, gpu, Calibration{.sm_bandwidth = factor}.scaling());
        double loss = 0;
        for (const auto& [sms, time] : streaming.scaling.points)
          loss += squared_log(model.time_on(sms) / time);
        return loss;
      });
}

}  // namespace

Scenario calibration_scenario(const GpuSpec& gpu, bool is_tiny) {
  Scenario scenario{.origin = "the calibration",
                    .duration = std::chrono::milliseconds(is_tiny ? 2 : 100),
                    .sweep = true};
  for (const std::string name : {"saxpy", "spmv", "matmul", "nbody"})
    scenario.tenants.push_back({name, std::string(builtin_prefix) + name});
  if (is_tiny) shrink_builtins(scenario);
  load_workloads(scenario, {.device = gpu});
  return scenario;
}

// The pairs run under the infill policy, which makes them share the SMs. On plain streams they
// would take turns, and show no interference.
std::vector<DeviceFile::Pair> pair_slowdowns(const Scenario& scenario, const Platform& platform) {
  ScenarioRunner runner(scenario, platform, 1);
  std::vector<DeviceFile::Pair> pairs;
  for (const std::vector<PolicyReport>& pair : study_pairs(runner, {"infill"})) {
    const std::vector<TenantReport>& two = pair[0].tenants;
    for (const std::size_t i : {0U, 1U}) {
      pairs.push_back({two[i].name, two[1 - i].name, 1 / std::max(two[i].share, 1e-6)});
    }
  }
  return pairs;
}

DeviceFile fit_device(DeviceFile device) {
  auto& [source, conditions, sm_bandwidth] = device.calibration;
  Scenario scenario = calibration_scenario(device.gpu, false);
  const std::size_t tenants = scenario.tenants.size();
  if (device.profiles.size() != tenants || device.pairs.size() != tenants * (tenants - 1)) {
    throw InputError(
        "it holds no measurements that wait for a fit. Make one with `infill calibrate "
        "--no-predict -o`");
  }
  Duration longest{};
  for (std::size_t i = 0; i < tenants; ++i) {
    longest = std::max(longest, device.profiles[i].kernel_time());
    scenario.tenants[i].profile = std::make_shared<Profile>(std::move(device.profiles[i]));
  }
  // The model has no noise, so 50 requests of each tenant are enough.
  scenario.duration = std::min(scenario.duration, 50 * longest);
  device.profiles.clear();
  sm_bandwidth = fit_sm_bandwidth(scenario.tenants[0].profile->kernels.at(0), device.gpu);

  const auto predict = [&](double interference) {
    device.calibration.conditions.interference = interference;
    const auto predicted =
        pair_slowdowns(scenario, *make_model_platform(scenario, device.calibration.conditions));
    double loss = 0;
    for (std::size_t i = 0; i < predicted.size(); ++i) {
      device.pairs[i].predicted = predicted[i].slowdown;
      loss += squared_log(predicted[i].slowdown / device.pairs[i].slowdown);
    }
    return loss;
  };
  predict(best_of({1, 0.6, 0.8, 0.9, 1.1, 1.25, 1.5, 2, 3}, predict));
  return device;
}

}  // namespace infill
