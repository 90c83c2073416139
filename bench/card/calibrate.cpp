#include "bench/card/calibrate.hpp"

#include "bench/study/study.hpp"
#include "profiler/fit.hpp"

namespace infill {
namespace {

// Returns the factor on an SM's DRAM bandwidth that best fits a memory-bound kernel's measured
// curve. The kernel's counters are dropped first, because a recording would not have them.
double fit_sm_bandwidth(KernelProfile streaming, const GpuSpec& gpu) {
  if (streaming.scaling.source == Source::predicted) return 1;
  streaming.counters = {};
  const std::array factor = {FitConstant{1, 0.25, 4}};
  return fit_constants(factor, [&](std::span<const double> tried) {
    const ScalingModel model(streaming, gpu, Calibration{.sm_bandwidth = tried[0]}.scaling());
    std::vector<FitError> errors;
    errors.reserve(streaming.scaling.points.size());
    for (const auto& [sms, time] : streaming.scaling.points)
      errors.push_back({(model.time_on(sms) / time) - 1});
    return errors;
  })[0];
}

}  // namespace

Scenario calibration_scenario(const GpuSpec& gpu, bool is_tiny) {
  Scenario scenario{.origin = "the calibration",
                    .duration = std::chrono::milliseconds(is_tiny ? 2 : 100),
                    .sweep = true};
  for (const std::string name : {"saxpy", "spmv", "matmul", "nbody"})
    scenario.tenants.push_back({name, std::string(builtin_prefix) + name});
  if (is_tiny) use_smallest_sizes(scenario);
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
  // The model has little noise, so 50 requests of each tenant are enough.
  scenario.duration = std::min(scenario.duration, 50 * longest);
  device.profiles.clear();
  sm_bandwidth = fit_sm_bandwidth(scenario.tenants[0].profile->kernels.at(0), device.gpu);

  const auto predict = [&](std::span<const double> interference) {
    device.calibration.conditions.interference = interference[0];
    const auto predicted =
        pair_slowdowns(scenario, *make_model_platform(scenario, device.calibration.conditions));
    std::vector<FitError> errors;
    for (std::size_t i = 0; i < predicted.size(); ++i) {
      device.pairs[i].predicted = predicted[i].slowdown;
      errors.push_back({(predicted[i].slowdown / device.pairs[i].slowdown) - 1});
    }
    return errors;
  };
  predict(fit_constants(std::array{FitConstant{1, 0.5, 3}}, predict, {.steps = 3}));
  return device;
}

}  // namespace infill
