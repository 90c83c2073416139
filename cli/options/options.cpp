#include "cli/options/options.hpp"

#include "base/errors.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {

std::optional<DeviceFile> chosen_device(const Options& options) {
  if (options.device.empty()) return std::nullopt;
  return with_context("--device", [&] { return find_device(options.device); });
}

LoadOptions load_options(const Options& options) {
  return {.gpu = options.gpu, .range = options.range, .progress = progress_line("reading")};
}

}  // namespace infill::cli
