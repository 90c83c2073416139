#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "bench/card/calibrate.hpp"
#include "bench/card/machine.hpp"
#include "cli/commands.hpp"
#include "cli/outputs.hpp"

namespace infill::cli {
namespace {

Page calibration_page(const DeviceFile& device, const std::string& file) {
  const auto& [source, conditions, sm_bandwidth] = device.calibration;
  Page page{"calibrate", describe_source(source, device.gpu),
            fmt::format("Kernels interfere {:.2f}x as much as the model assumes, and an SM has "
                        "{:.2f}x the bandwidth.",
                        conditions.interference, sm_bandwidth)};
  if (!device.profiles.empty()) page.verdict = "The model has not been fitted. --fit does that.";
  Table costs{{{"cost, us", "here", "default"}}};
  for (const auto& [name, cost] : cost_fields) {
    costs.rows.push_back({name, ratio(Micros(conditions.costs.*cost).count()),
                          ratio(Micros(HostCosts().*cost).count())});
  }
  page.add(costs);
  Table pairs{{{"kernel", "beside", "slowdown", "predicted"}}, "llr"};
  for (const auto& [workload, beside, slowdown, predicted] : device.pairs)
    pairs.rows.push_back({workload, beside, ratio(slowdown), predicted ? ratio(*predicted) : "-"});
  page.add(pairs);
  page.add(file.empty() ? "-o FILE saves this for --device."
                        : "Use it with --device " + printable(file));
  return page;
}

}  // namespace

int calibrate_command(const Options& options) {
  const int ordinal = options.fit.empty() ? find_card(options.gpu.value_or(0)).ordinal : 0;
  const OutputRule rule = output_rule(options);
  std::optional<OutputFile> file;
  if (!options.output.empty()) file.emplace(options.output, OutputKind::device_file, rule);
  DeviceFile device = options.fit.empty() ? measure_card(ordinal) : find_device(options.fit);
  if (!options.no_predict)
    device = with_context(options.fit.empty() ? "the fit" : options.fit,
                          [&] { return fit_device(device); });
  const std::string text = serialize_device(device);
  if (file) {
    file->write(text);
    file->commit();
  }
  Outputs(options, rule).show(calibration_page(device, options.output), [&] {
    fmt::print("{}", text);
  });
  return 0;
}

}  // namespace infill::cli
