#include <algorithm>

#include "base/errors.hpp"
#include "base/output/temporary_folder.hpp"
#include "base/process/subprocess.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/fleet_options.hpp"
#include "cli/outputs.hpp"
#include "report/files/owner_table.hpp"
#include "report/json/fleet_json.hpp"
#include "report/pages/fleet_page.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

// Reads one snapshot of this machine's GPUs from nvidia-smi.
void read_this_machine(fleet::LogReader& reader) {
  if (!is_on_path("nvidia-smi"))
    throw InputError(
        "there is no nvidia-smi here. Give the saved logs, as docs/fleet-logs.md describes");
  const TemporaryFolder folder;
  const std::string log = folder / "nvidia-smi";
  if (run_subprocess({"nvidia-smi", "-q"}, current_environment(), log, std::chrono::seconds(60)) !=
      0)
    throw NoGpuError("`nvidia-smi -q` failed. Run it to see why, or give saved logs");
  reader.read({&log, 1});
}

// Refuses to guess the zone of nvidia-smi's times where the answer depends on it: where another log
// has the same GPU in UTC, and this machine's clock is not in UTC.
void check_zone(const fleet::SampleStore& store) {
  const TimeZone here("local");
  for (const fleet::SampleStore::Gpu& gpu : store.gpus()) {
    if (!gpu.has_local_times || !gpu.has_zoned_times || !gpu.extent) continue;
    const Seconds start(fleet::in_seconds(gpu.extent->start));
    if (here.to_clock(start) == start) continue;
    throw InputError(
        printable(gpu.device.id, 60) +
        " is in one log whose times have no time zone, and in one whose times have. nvidia-smi "
        "logs local time, so give the zone of its machine, like --zone local or --zone UTC");
  }
}

// Returns what the user should know about options that had no effect.
std::vector<std::string> options_without_effect(const Options& options, const PriceList& prices,
                                                std::span<const fleet::FleetReport> reports) {
  const fleet::FleetReport& report = reports[0];
  std::vector<std::string> warnings;
  if (!report.gpus.empty() && reports.size() > 1 &&
      (reports[1].gpus.empty() || reports[2].gpus.empty()))
    warnings.emplace_back("--split: all samples lie on one side of it");
  if (!options.by.empty() &&
      std::ranges::all_of(report.owners, [](auto& owner) { return owner.name.empty(); }))
    warnings.push_back("--by: no GPU has the label " + printable(options.by, 60));
  for (const PriceList::Entry& entry : prices.by_card) {
    if (std::ranges::none_of(report.gpus, [&](const fleet::GpuRow& gpu) {
          return prices.entry_for(gpu.device.model) == &entry;
        }))
      warnings.push_back("--price: no GPU in the logs fits the name " + printable(entry.card, 60));
  }
  return warnings;
}

}  // namespace

int fleet_command(const Options& options) {
  const FleetOptions chosen(options);
  const OutputRule rule = output_rule(options);
  Outputs outputs(options, rule);
  std::optional<OutputFile> csv;
  if (!options.csv.empty()) csv.emplace(options.csv, OutputKind::owner_table, rule);

  fleet::SampleStore store(chosen.store);
  fleet::LogReader reader(store, chosen.read);
  if (options.files.empty() && !chosen.prometheus) read_this_machine(reader);
  reader.read(options.files, progress_line("reading"));
  if (chosen.prometheus) read_prometheus(*chosen.prometheus, reader, progress_line("asking"));
  if (store.has_untimed() && !(options.from + options.to + options.split).empty()) {
    throw InputError(
        "--from, --to and --split need logs with dates, and some samples here have none");
  }
  store.finish();
  if (options.zone.empty()) check_zone(store);

  FleetResult result{tally(store, chosen.tally), chosen.read.clock, !options.by.empty(),
                     options.top, reader.warnings()};
  const fleet::FleetReport& all = result.reports[0];
  for (const auto& more :
       {all.warnings, options_without_effect(options, chosen.prices, result.reports)})
    result.warnings.insert(result.warnings.end(), more.begin(), more.end());
  print_warnings(result.warnings);
  if (all.gpus.empty()) {
    throw InputError(
        store.samples() > 0
            ? "there are no samples between --from and --to. Leave them out to see the period that "
              "the logs cover"
            : "there are no samples of any GPU, so nothing is known. Check what was logged");
  }

  if (csv) {
    write_owners(*csv, result);
    csv->commit();
  }
  outputs.show(fleet_page(result), [&] { print_fleet_json(result); });
  return 0;
}

}  // namespace infill::cli
