#include "cli/options/scenario_options.hpp"

#include "base/errors.hpp"
#include "base/units.hpp"

namespace infill::cli {

Scenario chosen_scenario(const Options& options) {
  std::vector<std::string> inputs = options.files;
  if (inputs.empty()) inputs = {"builtin:demo"};
  Scenario scenario = read_scenario(inputs);
  if (!options.duration.empty()) {
    scenario.duration =
        with_context("--duration", [&] { return parse_duration(options.duration); });
    scenario.is_duration_given = true;
  }
  if (options.seed) scenario.seed = static_cast<std::uint64_t>(*options.seed);
  if (const auto device = chosen_device(options)) {
    scenario.gpu = device->gpu;
    scenario.calibration = device->calibration;
  }
  if (options.tiny) use_smallest_sizes(scenario);
  if (options.lanes != "proved")
    scenario.lanes = options.lanes == "all" ? GreenLanes::all : GreenLanes::off;
  scenario.sweep |= options.sweep;
  scenario.pairs |= options.pairs;
  scenario.mix_count = options.mixes.value_or(scenario.mix_count);
  return scenario;
}

}  // namespace infill::cli
