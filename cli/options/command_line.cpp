// Defines every command's options and help texts. CLI11 is slow to compile, so no other file may
// include it.

#include "cli/options/command_line.hpp"

#include <limits>
#include <map>
#include <utility>

#include <CLI/CLI.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "bench/scenario/scenario.hpp"
#include "cli/commands/commands.hpp"

namespace infill::cli {
namespace {

void add_json(CLI::App& command, Options& options) {
  command.add_flag("--json", options.json,
                   "Print the result as one JSON document, and nothing else");
}

void add_force(CLI::App& command, Options& options) {
  command.add_flag("--force", options.force,
                   "Overwrite a file even if it is not an earlier output of the same kind");
}

/// Adds --top. The help says that it limits a list of `rows`, such as "kernels".
void add_top(CLI::App& command, Options& options, const std::string& rows) {
  command
      .add_option("--top", options.top, "How many " + rows + " to list, or 0 for all (default: 20)")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
}

/// Adds --gpu to a command that runs on a card. `verb` says in the help what it does to the card.
void add_cuda_device(CLI::App& command, Options& options, const std::string& verb) {
  command
      .add_option("--gpu", options.gpu,
                  "The number of the CUDA device to " + verb + " (default: 0)")
      ->type_name("N");
}

void add_outputs(CLI::App& command, Options& options) {
  command
      .add_option("--html", options.html, "Also write the report to this file, as one HTML page")
      ->type_name("FILE");
  add_force(command, options);
  add_json(command, options);
}

void add_prices(CLI::App& command, Options& options) {
  command
      .add_option("--price", options.prices,
                  "The price of a GPU-hour, like 2.5, or one for each card, like l4=0.8,h100=3")
      ->allow_extra_args(false)
      ->type_name("AMOUNT|CARD=AMOUNT,...");
}

void add_device(CLI::App& command, Options& options) {
  command
      .add_option("--device", options.device,
                  "The card to estimate for: h100, a100-80gb, ... or a device file. A recording "
                  "that names no card is taken to be from this one")
      ->type_name("NAME");
}

void add_recording_options(CLI::App& command, Options& options) {
  command
      .add_option("--gpu", options.gpu,
                  "Which GPU to read from a recording of several (default: the busiest)")
      ->type_name("N");
  command
      .add_option("--range", options.range,
                  "Treat the recording's ranges with this name as requests. A pattern like 'step "
                  "*' also works, and `all` makes the whole recording one request")
      ->type_name("NAME");
}

void add_scenario_options(CLI::App& command, Options& options) {
  command
      .add_option("--duration", options.duration,
                  "How long requests arrive, like 500ms (default: the scenario's duration, or long "
                  "enough for its slowest rate)")
      ->type_name("TIME");
  command.add_option("--seed", options.seed, "The random seed (default: the scenario's seed)")
      ->check(CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()).description(""))
      ->type_name("N");
}

void add_seeds(CLI::App& command, Options& options, const std::string& help) {
  command.add_option("--seeds", options.seeds, help)
      ->check(CLI::Range(1, 1000).description(""))
      ->type_name("N");
}

void add_study_options(CLI::App& command, Options& options) {
  command
      .add_option("--policy", options.policies,
                  "The policies to compare, separated by commas. Each may have settings, like "
                  "xsched:depth=4 (default: all of one process). `run`, `time-slicing`, `mps` and "
                  "`mps-priorities` give each tenant a process")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  add_scenario_options(command, options);
  add_seeds(command, options,
            "Run with this many seeds, pool the results, and give confidence intervals");
  command.add_flag("--tune", options.tune,
                   "Search for each baseline's best settings for this scenario");
  command.add_flag("--goodput", options.goodput,
                   "Find the largest multiple of the request rates at which all targets are met");
  command.add_flag("--sweep", options.sweep,
                   "Show the SMs and threads that each kernel needs. `bench` measures them");
  command.add_flag("--pairs", options.pairs, "Also run each pair of tenants without the others");
  command
      .add_option("--mixes", options.mixes,
                  "Also run N random mixes of two to six of the workloads, in any of their sizes")
      ->type_name("N")
      ->check(CLI::Range(std::size_t{0}, max_mixes).description(""));
  command
      .add_option("--lanes", options.lanes,
                  "Which work may use green contexts: `proved` (the kinds that passed `infill "
                  "doctor`; the default), `all`, or `off` for none")
      ->check(CLI::IsMember({"proved", "all", "off"}).description(""))
      ->type_name("proved|all|off");
  command.add_flag("--tiny", options.tiny, "Run each workload that has sizes in its smallest");
  command.add_option("--csv", options.csv, "Write a CSV file with a row for each request")
      ->type_name("FILE");
  command
      .add_option("--trace", options.trace,
                  "Write a timeline of the requests, which Perfetto opens")
      ->type_name("FILE");
  add_outputs(command, options);
}

void add_conditions(CLI::App& command, Options& options) {
  command.add_flag("--unprofiled", options.unprofiled,
                   "Give the policy no profiles, so that it must learn every time from the runs");
  command
      .add_option("--profile-error", options.profile_error,
                  "Make true kernel times and scaling curves this fraction higher than the policy "
                  "believes, like 0.2 or -0.2 (default: 0)")
      ->type_name("PART");
  command
      .add_option("--interference", options.interference,
                  "Multiply by this factor how much kernels slow each other (default: 1)")
      ->type_name("TIMES");
  command
      .add_option("--completion-delay", options.completion_delay,
                  "How long the host takes to notice that work has finished, like 60us")
      ->type_name("TIME");
}

void add_record_options(CLI::App& record, Options& options) {
  record
      .add_option("-o,--output", options.output,
                  "The file to save the recording in. A name that ends in .gz compresses it")
      ->required()
      ->type_name("FILE");
  record
      .add_option("--delay", options.delay,
                  "Start recording this long after the program starts, like 90s")
      ->type_name("TIME");
  record
      .add_option("--duration", options.duration,
                  "Record for this long, like 10s, and then save. The program runs on")
      ->type_name("TIME");
  add_force(record, options);
  record
      .add_option("PROGRAM", options.program, "The program to record and its arguments, after --")
      ->required();
  record.positionals_at_end();
}

void add_run_options(CLI::App& run, Options& options) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    run.add_option(name, value, help)->type_name(type);
  };
  add("--name", options.name, "NAME", "The tenant's name (default: the program's)");
  add("--p99", options.p99, "TIME",
      "A latency target, like 50ms. Batch work, which has none, is held while this program uses "
      "the "
      "GPU");
  add("--weight", options.weight, "NUMBER",
      "Batch work's share of the GPU's time (default: 1). With --group, it divides only that "
      "group's share");
  add("--group", options.group, "NAME",
      "Divide one share among all tenants with this group (default: one share for each user)");
  add("--memory", options.guarantee, "SIZE", "The GPU memory to guarantee, like 40Gi");
  add("--memory-limit", options.memory_limit, "SIZE",
      "The most GPU memory, which the program sees as the card's size (default: --memory, or "
      "none)");
  run.add_option("PROGRAM", options.program, "The program to run and its arguments, after --")
      ->required();
  run.positionals_at_end();
  run.footer(
      "This is cooperative scheduling, and no security boundary. INFILL_SOCKET names the "
      "daemon's socket.");
}

void add_daemon_options(CLI::App& daemon, Options& options) {
  daemon
      .add_option("--group", options.group,
                  "Admit the members of this Unix group, as well as the daemon's own user")
      ->type_name("NAME");
  daemon
      .add_option("--metrics", options.metrics,
                  "Serve /metrics on this port of 127.0.0.1, or at an address like 0.0.0.0:9465")
      ->type_name("[ADDRESS:]PORT");
  // --on-demand is hidden: `run` passes it to the daemon that it starts.
  daemon.add_flag("--on-demand", options.on_demand)->group("");
  daemon.footer("INFILL_SOCKET names the socket.");
}

void add_profile_options(CLI::App& profile, Options& options) {
  profile.add_option("FILE", options.files, "Recordings or profiles of one workload")->required();
  profile.add_option("-o,--output", options.output, "Save the profile in this file")
      ->type_name("FILE");
  profile
      .add_option("--compare", options.compare,
                  "Show what changed since this recording or profile, by part and by kernel")
      ->type_name("BEFORE");
  add_top(profile, options, "kernels");
  profile
      .add_option("--trace", options.trace, "Write a timeline of the kernels, which Perfetto opens")
      ->type_name("FILE");
  add_device(profile, options);
  add_recording_options(profile, options);
  add_outputs(profile, options);
}

void add_predict_options(CLI::App& predict, Options& options) {
  predict.add_option("FILE", options.files, "A scenario, or a recording for each tenant")
      ->required();
  add_device(predict, options);
  add_recording_options(predict, options);
  add_study_options(predict, options);
  add_conditions(predict, options);
  predict
      .add_option("--profiles", options.profiles,
                  "Read the workloads' profiles from this folder, which `bench --profiles` wrote")
      ->type_name("DIR");
}

void add_bench_options(CLI::App& bench, Options& options) {
  bench.add_option("SCENARIO", options.files, "The scenario to run (default: builtin:demo)");
  add_cuda_device(bench, options, "measure");
  bench
      .add_option("--device", options.device,
                  "The device file that calibrates the predictions. One from another card is "
                  "ignored, with a warning")
      ->type_name("NAME");
  add_study_options(bench, options);
  bench
      .add_option("--profiles", options.profiles,
                  "Save the workloads' profiles, as timed on the card, in this folder")
      ->type_name("DIR");
  bench
      .add_option("--host", options.host,
                  "Run the workloads in this program. Repeat --host for each of its arguments")
      ->allow_extra_args(false)
      ->type_name("WORD");
  bench.add_flag("--no-predict", options.no_predict,
                 "Only measure, and do not show predictions beside the measurements");
  // --serve is hidden: `bench` passes it when it starts a copy of itself as a host.
  bench.add_flag("--serve", options.serve)->group("");
}

void add_calibrate_options(CLI::App& calibration, Options& options) {
  calibration
      .add_option("-o,--output", options.output,
                  "Save the result in this device file, which --device reads")
      ->type_name("FILE");
  add_cuda_device(calibration, options, "measure");
  CLI::Option* const unfitted =
      calibration.add_flag("--no-predict", options.no_predict,
                           "Only measure. --fit can fit the model later, on any machine");
  calibration
      .add_option("--fit", options.fit,
                  "Fit the model to a device file that --no-predict saved. This needs no GPU")
      ->excludes(unfitted)
      ->type_name("FILE");
  add_force(calibration, options);
  add_json(calibration, options);
}

/// Adds the options of `plan` that say what can be bought.
void add_hardware_options(CLI::App& plan, Options& options) {
  plan.add_option("--device", options.devices,
                  "The cards to compare, like l4,a100-80gb,h100, or device files (default: the "
                  "scenario's card, or that of its first recording)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  add_prices(plan, options);
  plan.add_option("--currency", options.currency,
                  "The sign or code of the prices, like EUR (default: $)")
      ->type_name("TEXT");
  plan.add_option("--node-gpus", options.node_gpus, "The number of GPUs in a node (default: 8)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  plan.add_option("--spares", options.spares,
                  "Add this many spare nodes or, without --node-gpus, spare GPUs")
      ->check(CLI::Range(0, 1000).description(""))
      ->type_name("N");
}

void add_plan_options(CLI::App& plan, Options& options) {
  plan.add_option("FILE", options.files, "A scenario, or a recording for each tenant")->required();
  add_hardware_options(plan, options);
  plan.add_option("--memory", options.memory,
                  "The memory of each tenant that gives none, like 8Gi. Without it, such a tenant "
                  "gets a card to itself")
      ->type_name("SIZE");
  plan.add_option("--headroom", options.headroom,
                  "The fraction of each target and of each replica's capacity to leave unused "
                  "(default: 0.1)")
      ->type_name("PART");
  add_seeds(
      plan, options,
      "Pool this many seeds in each trial (default: 3, and more while the answer is in doubt)");
  plan.add_flag("--unmodified", options.unmodified,
                "Rule out the modes that need a change of code");
  plan.add_flag("--goodput", options.goodput,
                "Find the largest multiple of the request rates that each mode serves");
  plan.add_option("--isolation", options.isolation,
                  "The isolation that tenants need: `none` (the default), `memory` or `fault`. "
                  "Modes that lack it are ruled out")
      ->check(CLI::IsMember({"none", "memory", "fault"}).description(""))
      ->type_name("none|memory|fault");
  plan.add_option(
          "--gpus", options.gpus,
          "The number of GPUs that you have. Without --price, the tenants are spread over them")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("N");
  plan.add_option("--min-share", options.least_share,
                  "The smallest fraction of a GPU's speed that batch work must get (default: 0.1)")
      ->type_name("PART");
  plan.add_option("--mig-strategy", options.mig_strategy,
                  "`mixed` (the default) allows MIG instances of different sizes, and `single` "
                  "uses one size throughout")
      ->check(CLI::IsMember({"single", "mixed"}).description(""))
      ->type_name("single|mixed");
  plan.add_option("--mig", options.mig,
                  "Divide every MIG card into these instances, like 3g.40gb,3g.40gb")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  plan.add_option("--mode", options.mode,
                  "The sharing mode to show and export, like mps (default: the recommended mode)")
      ->type_name("NAME");
  plan.add_option("--export", options.export_to,
                  "Write the Kubernetes files for the shown mode into this folder")
      ->type_name("DIR");
  add_recording_options(plan, options);
  add_scenario_options(plan, options);
  add_outputs(plan, options);
}

void add_fleet_options(CLI::App& fleet, Options& options) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return fleet.add_option(name, value, help)->type_name(type);
  };
  fleet.add_option(
      "FILE", options.files,
      "Logs from nvidia-smi, an exporter or Prometheus (default: a snapshot of this machine)");
  add("--prometheus", options.prometheus, "URL",
      "Ask this Prometheus for the period from --from. INFILL_PROMETHEUS_TOKEN may hold a token");
  add_prices(fleet, options);
  add("--by", options.by, "LABEL",
      "List GPUs by this owner: pod, workload, namespace, job, user, or any label (default: the "
      "workload, or else the job or the process)");
  add("--idle-after", options.idle_after, "TIME",
      "The time without activity that makes a process idle, like 8h (default: 1h)");
  add("--idle-memory", options.idle_memory, "SIZE",
      "The most memory in use at which a GPU still counts as free (default: 100Mi)");
  add("--from", options.from, "TIME", "Ignore samples before this time, like 2026-07-01");
  add("--to", options.to, "TIME", "Ignore samples at or after this time");
  add("--split", options.split, "TIME", "Compare the periods before and after this time");
  add("--zone", options.zone, "ZONE",
      "The time zone of times that give none, like Europe/Paris or `local` (default: UTC)");
  add("--interval", options.interval, "TIME",
      "The time between samples, like 5min (default: inferred, or 1min for --prometheus)");
  add("--columns", options.columns, "A,B",
      "The columns of CSV that has no header, as they were given to --query-gpu")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_top(fleet, options, "owners");
  add("--csv", options.csv, "FILE", "Also write the whole list of owners to this file");
  add_outputs(fleet, options);
}

void add_doctor_options(CLI::App& doctor, Options& options) {
  add_cuda_device(doctor, options, "check");
  doctor
      .add_option("--limit", options.limit,
                  "The time limit for each test of green contexts (default: 15s)")
      ->type_name("TIME");
  // --prove is hidden: `doctor` passes it to run a lane proof in a subprocess.
  doctor.add_option("--prove", options.proof)->group("");
  add_json(doctor, options);
}

}  // namespace

std::optional<Invocation> parse_command_line(int argc, char** argv) {
  CLI::App app("Fills a GPU's idle SMs with other tenants' kernels.", "infill");
  app.set_version_flag("--version", "infill " INFILL_VERSION);
  app.require_subcommand(1);
  Options options;
  std::map<std::string_view, int (*)(const Options&)> commands;
  const auto add = [&](const char* name, auto function, const char* summary) -> CLI::App& {
    commands[name] = function;
    return *app.add_subcommand(name, summary);
  };

  add_run_options(add("run", run_command, "Run an unmodified program as a tenant of a shared GPU"),
                  options);
  add_json(add("top", top_command, "Show the tenants of `run`, and the GPUs' other processes"),
           options);
  add_daemon_options(
      add("daemon", daemon_command, "Serve the tenants of `run`, under systemd or Kubernetes"),
      options);
  add_record_options(
      add("record", record_command, "Record the kernels that an unmodified program launches"),
      options);
  add_profile_options(
      add("profile", profile_command,
          "Show why a GPU is idle, what to do about it, and what each kernel needs"),
      options);
  add_predict_options(
      add("predict", predict_command, "Simulate tenants sharing a GPU under each policy"), options);
  add_bench_options(
      add("bench", bench_command, "Measure tenants sharing a real GPU under each policy"), options);
  add_calibrate_options(
      add("calibrate", calibrate_command, "Measure a GPU, and fit the simulator to it"), options);
  add_plan_options(add("plan", plan_command, "Compare ways to share GPUs, and count the GPUs"),
                   options);
  add_fleet_options(add("fleet", fleet_command, "List who holds GPUs and does not use them"),
                    options);
  add_doctor_options(
      add("doctor", doctor_command, "Check which of infill's features work on this machine"),
      options);
  // This command is hidden, since only `run` starts it.
  add("keeper", keeper_command, "Renew a tenant's guarantee with each new daemon").group("");

  if (argc > 1 && argv[1][0] != '-' && !commands.contains(argv[1])) {
    std::vector<std::string_view> names;
    names.reserve(commands.size());
    for (const auto& command : commands) names.push_back(command.first);
    std::erase(names, "keeper");
    throw InputError(unknown_name("command", argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::string command =
        argc > 1 && commands.contains(argv[1]) ? std::string(argv[1]) + " " : "";
    throw InputError(std::string(error.what()) + ". See `infill " + command + "--help`");
  }

  return Invocation{commands.at(app.get_subcommands().front()->get_name()), std::move(options)};
}

}  // namespace infill::cli
