#include <cstdio>
#include <limits>
#include <map>

#include <CLI/CLI.hpp>

#include "base/errors.hpp"
#include "base/exit_code.hpp"
#include "base/process/signals.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace infill::cli {
namespace {

void add_json(CLI::App& command, Options& options) {
  command.add_flag("--json", options.json, "Print one JSON document and nothing else");
}

void add_force(CLI::App& command, Options& options) {
  command.add_flag("--force", options.force,
                   "Replace a file even if it is not an earlier output of the same kind");
}

void add_outputs(CLI::App& command, Options& options) {
  command.add_option("--html", options.html, "Write the report as one page")->type_name("FILE");
  add_force(command, options);
  add_json(command, options);
}

void add_recording_options(CLI::App& command, Options& options) {
  command
      .add_option("--device", options.device,
                  "The card (h100, a100-80gb, ... or a device file) of a recording that names "
                  "none; for any other, the card to estimate for")
      ->type_name("NAME");
  command.add_option("--gpu", options.gpu, "Which device of a recording (default: the busiest)")
      ->type_name("N");
  command
      .add_option("--range", options.range,
                  "The ranges that are requests: a name, or a pattern like 'step *'")
      ->type_name("NAME");
}

void add_scenario_options(CLI::App& command, Options& options) {
  command.add_option("--duration", options.duration, "In place of the scenario's, like 500ms")
      ->type_name("TIME");
  command.add_option("--seed", options.seed, "In place of the scenario's")
      ->check(CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()).description(""))
      ->type_name("N");
}

void add_run_options(CLI::App& command, Options& options) {
  command
      .add_option(
          "--policy", options.policies,
          "Policies, apart by commas, each with any settings: xsched:depth=4 (default: all)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  add_scenario_options(command, options);
  command
      .add_option("--seeds", options.seeds, "Pool this many runs, and give confidence intervals")
      ->check(CLI::Range(1, 1000).description(""))
      ->type_name("N");
  command.add_flag("--tune", options.tune, "Search each baseline's settings for this scenario");
  command.add_flag("--goodput", options.goodput,
                   "Find the largest multiple of all rates that meets the targets");
  command.add_flag("--sweep", options.sweep,
                   "Show what each kernel needs; on a card, measure that");
  command.add_flag("--pairs", options.pairs, "Also run every two tenants by themselves");
  command
      .add_option("--lanes", options.lanes,
                  "Green contexts: for work that `doctor` has proved (default), for all, or off")
      ->check(CLI::IsMember({"proved", "all", "off"}))
      ->type_name("");
  command.add_flag("--tiny", options.tiny, "Run each built-in workload in its smallest size");
  command.add_option("--csv", options.csv, "Write a row for each request")->type_name("FILE");
  command.add_option("--trace", options.trace, "Write the requests' timeline for Perfetto")
      ->type_name("FILE");
  add_outputs(command, options);
}

void add_conditions(CLI::App& command, Options& options) {
  command
      .add_option(
          "--profile-error", options.profile_error,
          "What if true times and curves were this part above the packer's, like 0.2 or -0.2")
      ->type_name("PART");
  command
      .add_option("--interference", options.interference,
                  "What if kernels slowed each other this many times as much")
      ->type_name("TIMES");
  command
      .add_option("--completion-delay", options.completion_delay,
                  "What if completions were noticed this late, like 60us")
      ->type_name("TIME");
}

void add_plan_options(CLI::App& plan, Options& options) {
  plan.add_option("FILE", options.files, "A scenario, or a recording for each tenant")->required();
  plan.add_option("--price", options.price, "Of a GPU-hour")->type_name("AMOUNT");
  plan.add_option("--isolation", options.isolation,
                  "Rule out the modes that lack it (default: none)")
      ->check(CLI::IsMember({"none", "memory", "fault"}))
      ->type_name("");
  plan.add_option("--gpus", options.gpus, "Spread the tenants over this many")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("N");
  plan.add_option("--min-share", options.least_share,
                  "The part of a GPU's speed that batch work must get (default: 0.1)")
      ->type_name("PART");
  plan.add_option("--mig-strategy", options.mig_strategy,
                  "Whether MIG instances may differ (default: mixed)")
      ->check(CLI::IsMember({"single", "mixed"}))
      ->type_name("");
  plan.add_option("--mig", options.mig, "The layout of every MIG card, like 3g.40gb,3g.40gb")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  plan.add_option("--mode", options.mode, "The mode to show and export (default: the recommended)")
      ->type_name("NAME");
  plan.add_option("--export", options.export_to, "Write its Kubernetes files into a folder")
      ->type_name("DIR");
  add_recording_options(plan, options);
  add_scenario_options(plan, options);
  add_outputs(plan, options);
}

void add_fleet_options(CLI::App& fleet, Options& options) {
  fleet.add_option("FILE", options.files,
                   "Logs of nvidia-smi, dcgm-exporter or Prometheus (default: this machine, now)");
  fleet.add_option("--price", options.price, "Of a GPU-hour")->type_name("AMOUNT");
  fleet
      .add_option("--by", options.by,
                  "Owners: pod, job, user, or any label (default: pod, or else job)")
      ->type_name("LABEL");
  fleet.add_option("--from", options.from, "Leave out earlier samples, like 2026-07-01")
      ->type_name("TIME");
  fleet.add_option("--to", options.to, "Leave out samples from then on")->type_name("TIME");
  fleet.add_option("--split", options.split, "Compare the periods before and after it")
      ->type_name("TIME");
  fleet
      .add_option("--interval", options.interval,
                  "Between samples, like 5min (default: as they show)")
      ->type_name("TIME");
  fleet
      .add_option("--idle-memory", options.idle_memory,
                  "The most that a free GPU shows in use (default: 100Mi)")
      ->type_name("SIZE");
  fleet.add_option("--top", options.top, "Owners in the table; 0 for all (default: 20)")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
  add_outputs(fleet, options);
}

int run(int argc, char** argv) {
  reserve_standard_descriptors();
  clean_up_on_signals();
  CLI::App app("Fills a GPU's idle SMs with other tenants' kernels.", "infill");
  app.set_version_flag("--version", "infill " INFILL_VERSION);
  app.require_subcommand(1);
  Options options;
  std::map<std::string_view, int (*)(const Options&)> commands;
  const auto add = [&](const char* name, auto function, const char* summary) -> CLI::App& {
    commands[name] = function;
    return *app.add_subcommand(name, summary);
  };

  auto& record = add("record", record_command, "Record an unmodified program through CUPTI");
  record.add_option("-o,--output", options.output, "The recording; compressed if it ends in .gz")
      ->required()
      ->type_name("FILE");
  add_force(record, options);
  record.add_option("PROGRAM", options.program, "After --, the program and its arguments")
      ->required();
  record.positionals_at_end();

  auto& profile = add("profile", profile_command, "Show footprints, needed SMs and waste");
  profile.add_option("FILE", options.files, "Recordings or profiles of one workload")->required();
  profile.add_option("-o,--output", options.output, "Save the profile")->type_name("FILE");
  profile.add_option("--top", options.top, "Rows in the table; 0 for all (default: 20)")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
  profile.add_option("--trace", options.trace, "Write the kernels' timeline for Perfetto")
      ->type_name("FILE");
  add_recording_options(profile, options);
  add_outputs(profile, options);

  auto& predict = add("predict", predict_command, "Run tenants on the model under each policy");
  predict.add_option("FILE", options.files, "A scenario, or a recording for each tenant")
      ->required();
  add_recording_options(predict, options);
  add_run_options(predict, options);
  add_conditions(predict, options);
  predict
      .add_option("--profiles", options.profiles,
                  "Take the workloads' profiles from what `bench --profiles` saved")
      ->type_name("DIR");

  auto& bench = add("bench", bench_command, "Run built-in tenants on the card under each policy");
  bench.add_option("SCENARIO", options.files, "Default: builtin:demo");
  bench.add_option("--gpu", options.gpu, "The CUDA device (default: 0)")->type_name("N");
  bench
      .add_option("--device", options.device,
                  "A device file for the predictions; warn unless it is of this card")
      ->type_name("NAME");
  add_run_options(bench, options);
  bench
      .add_option("--profiles", options.profiles,
                  "Save the workloads' profiles, as timed on the card")
      ->type_name("DIR");
  bench
      .add_option("--host", options.host,
                  "A program that runs the workloads; repeat it for each argument")
      ->allow_extra_args(false)
      ->type_name("WORD");
  bench.add_flag("--no-predict", options.no_predict, "Leave the model's figures out");
  bench.add_flag("--serve", options.serve)->group("");  // How it runs itself as a host.

  auto& calibration = add("calibrate", calibrate_command, "Measure the card for the model");
  calibration.add_option("-o,--output", options.output, "The device file, for --device")
      ->type_name("FILE");
  calibration.add_option("--gpu", options.gpu, "The CUDA device (default: 0)")->type_name("N");
  CLI::Option* const unfitted = calibration.add_flag("--no-predict", options.no_predict,
                                                     "Only measure, and leave the fit to --fit");
  calibration.add_option("--fit", options.fit, "Fit the model to such a file, without a GPU")
      ->excludes(unfitted)
      ->type_name("FILE");
  add_force(calibration, options);
  add_json(calibration, options);

  add_plan_options(add("plan", plan_command, "Compare ways to share GPUs, and count the GPUs"),
                   options);
  add_fleet_options(add("fleet", fleet_command, "Report how many GPUs sit without a process"),
                    options);

  auto& doctor = add("doctor", doctor_command, "Say what this machine supports");
  doctor.add_option("--gpu", options.gpu, "The CUDA device to try (default: 0)")->type_name("N");
  doctor.add_option("--limit", options.limit, "For each proof of green lanes (default: 15s)")
      ->type_name("TIME");
  doctor.add_option("--prove", options.proof)->group("");  // How it runs itself as a subprocess.
  add_json(doctor, options);

  if (argc > 1 && argv[1][0] != '-' && !commands.contains(argv[1])) {
    std::vector<std::string_view> names;
    names.reserve(commands.size());
    for (const auto& command : commands) names.push_back(command.first);
    throw InputError(unknown_name("command", argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string command =
        argc > 1 && commands.contains(argv[1]) ? std::string(argv[1]) + " " : "";
    throw InputError(std::string(error.what()) + ". See `infill " + command + "--help`");
  }

  const int code = commands.at(app.get_subcommands().front()->get_name())(options);
  if (std::fflush(stdout) != 0)
    throw Error("the output cannot be written: " + system_message(errno));
  return code;
}

}  // namespace
}  // namespace infill::cli

int main(int argc, char** argv) {
  return infill::exit_code_of("infill", [&] { return infill::cli::run(argc, argv); });
}
