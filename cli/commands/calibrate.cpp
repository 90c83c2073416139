#include <fmt/format.h>

#include "base/errors.hpp"
#include "bench/card/calibrate.hpp"
#include "bench/card/machine.hpp"
#include "cli/commands/commands.hpp"
#include "cli/outputs.hpp"
#include "report/pages/calibration_page.hpp"

namespace infill::cli {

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
  // The document that --json prints is the device file itself.
  Outputs(options, rule).show(calibration_page(device, options.output), [&] {
    fmt::print("{}", text);
  });
  return 0;
}

}  // namespace infill::cli
