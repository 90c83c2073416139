#include <algorithm>

#include "base/errors.hpp"
#include "base/output/temporary_folder.hpp"
#include "base/process/subprocess.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/outputs.hpp"
#include "fleet/clock.hpp"
#include "fleet/logs/log_reader.hpp"
#include "report/json/fleet_json.hpp"
#include "report/pages/fleet_page.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

// Returns a counter for the whole period and, with --split, one each for before and after it.
std::vector<fleet::UsageCounter> chosen_counters(const Options& options) {
  fleet::UsageOptions all;
  const auto time_of = [](const char* option, const std::string& text, fleet::Time fallback) {
    return text.empty() ? fallback : with_context(option, [&] { return fleet::parse_time(text); });
  };
  all.window = {time_of("--from", options.from, all.window.start),
                time_of("--to", options.to, all.window.end)};
  if (all.window.start >= all.window.end) throw InputError("--from: it must be earlier than --to");
  if (!options.idle_memory.empty()) {
    all.idle_mib = static_cast<double>(with_context(
                       "--idle-memory", [&] { return parse_memory(options.idle_memory); })) /
                   MiB;
  }
  if (!options.interval.empty()) {
    all.step = std::chrono::ceil<std::chrono::seconds>(with_context("--interval", [&] {
                 return parse_duration(options.interval);
               })).count();
  }
  std::vector<fleet::UsageCounter> counters(1, fleet::UsageCounter(all));
  if (options.split.empty()) return counters;
  fleet::UsageOptions before = all;
  fleet::UsageOptions after = all;
  before.window.end = after.window.start =
      std::clamp(time_of("--split", options.split, 0), all.window.start, all.window.end);
  counters.emplace_back(before);
  counters.emplace_back(after);
  return counters;
}

// Reads one snapshot of this machine's GPUs from nvidia-smi.
void read_this_machine(fleet::LogReader& reader) {
  if (!is_on_path("nvidia-smi"))
    throw InputError(
        "there is no nvidia-smi here. Give the saved logs, as docs/fleet.md describes");
  const TemporaryFolder folder;
  if (run_subprocess({"nvidia-smi", "-q"}, current_environment(), folder / "nvidia-smi",
                     std::chrono::seconds(60)) != 0) {
    throw NoGpuError("`nvidia-smi -q` failed. Run it to see why, or give saved logs");
  }
  reader.read(folder / "nvidia-smi");
}

}  // namespace

int fleet_command(const Options& options) {
  const std::optional<double> price = chosen_price(options);
  std::vector<fleet::UsageCounter> counters = chosen_counters(options);
  Outputs outputs(options, output_rule(options));
  fleet::LogReader reader(counters, options.by);
  if (options.files.empty()) read_this_machine(reader);
  for (const std::string& file : options.files) reader.read(file, progress_line("reading"));
  if (reader.has_untimed && !(options.from + options.to + options.split).empty()) {
    throw InputError(
        "--from, --to and --split need logs with times, and some samples here have none");
  }

  std::vector<fleet::FleetReport> reports;
  reports.reserve(counters.size());
  for (fleet::UsageCounter& counter : counters) reports.push_back(std::move(counter).finish());
  std::vector<std::string> warnings = reader.warnings;
  warnings.insert(warnings.end(), reports[0].warnings.begin(), reports[0].warnings.end());
  if (!options.by.empty() && reports[0].owners.empty())
    warnings.push_back("--by: no GPU is assigned to a " + options.by);
  print_warnings(warnings);
  if (reports[0].gpus.empty())
    throw InputError(
        "there are no samples of any GPU, so nothing is known. Check the query and its period");

  outputs.show(fleet_page(reports, price, options.top, warnings),
               [&] { print_fleet_json(reports, price, warnings); });
  return 0;
}

}  // namespace infill::cli
