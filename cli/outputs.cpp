#include "cli/outputs.hpp"

#include <set>

#include <infill/error.hpp>

#include "report/html/html_page.hpp"
#include "report/text/text_page.hpp"

namespace infill::cli {

OutputRule output_rule(const Options& options, std::vector<std::filesystem::path> more_inputs) {
  OutputRule rule{options.force ? OutputRule::Force::on : OutputRule::Force::off,
                  std::move(more_inputs)};
  rule.inputs.insert(rule.inputs.end(), options.files.begin(), options.files.end());
  rule.inputs.insert(rule.inputs.end(), options.program.begin(), options.program.end());
  rule.inputs.insert(rule.inputs.end(), options.host.begin(), options.host.end());
  rule.inputs.insert(rule.inputs.end(), {options.device, options.fit});
  rule.inputs.insert(rule.inputs.end(), options.devices.begin(), options.devices.end());

  std::set<std::filesystem::path> taken;
  for (const std::string& output :
       {options.output, options.trace, options.csv, options.html, options.export_to}) {
    if (output.empty() || output == "/dev/null") continue;
    // The parser gives an option whose name was forgotten the next option as its value.
    if (output.starts_with('-')) {
      throw InputError(output +
                       ": an output's name is missing before it. For a file of this name, put ./ "
                       "in front; for standard output, write /dev/stdout");
    }
    const Destination destination = destination_of(output);
    // A descriptor is checked before any output is opened, because opening one could reuse the
    // number of a closed descriptor.
    if (destination.descriptor) rule.check(output, OutputKind::any);
    std::error_code error;
    const std::filesystem::path file = weakly_canonical(destination.file, error);
    if (!taken.insert(error ? destination.file : file).second)
      throw InputError(output + ": it is named for two outputs. Choose another name for one");
  }
  return rule;
}

Outputs::Outputs(const Options& options, const OutputRule& rule) : is_json_(options.json) {
  if (!options.html.empty()) html_.emplace(options.html, OutputKind::html_report, rule);
}

void Outputs::show(const Page& page, const std::function<void()>& print_json) {
  if (html_) {
    html_->write(to_html(page));
    html_->commit();
  }
  if (is_json_) return print_json();
  print_page(page);
}

}  // namespace infill::cli
