#include "cli/commands.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/errors.hpp"
#include "report/text/text_output.hpp"

namespace infill::cli {

Outputs::Outputs(const Options& options) : is_json_(options.json) {
  if (!options.html.empty()) html_.emplace(options.html);
}

void Outputs::show(const Page& page, const std::function<void()>& print_json) {
  if (html_) {
    html_->write(to_html(page));
    html_->commit();
  }
  if (is_json_) return print_json();
  print_page(page);
}

std::optional<double> chosen_price(const Options& options) {
  if (options.price && !(*options.price >= 0 && *options.price <= 1e9)) {
    throw InputError("--price: give the price of a GPU-hour, like 2.5");
  }
  return options.price;
}

std::optional<DeviceFile> chosen_device(const Options& options) {
  if (options.device.empty()) return std::nullopt;
  return with_context("--device", [&] { return find_device(options.device); });
}

LoadOptions load_options(const Options& options) {
  return {.gpu = options.gpu, .range = options.range, .progress = progress_line("reading")};
}

void protect_inputs(const Options& options, std::vector<std::string> inputs) {
  inputs.push_back(options.device);
  const std::array outputs = {options.output, options.trace, options.csv, options.html};
  for (const std::string& output : outputs) {
    if (!output.empty() && std::ranges::count(outputs, output) > 1) {
      throw InputError(output + ": it is named for two outputs. Choose another name for one");
    }
    for (const std::string& input : inputs) {
      std::error_code ignored;
      if (std::filesystem::equivalent(input, output, ignored)) {
        throw InputError(output + ": it is also an input, and would be lost. Choose another name");
      }
    }
  }
}

}  // namespace infill::cli
