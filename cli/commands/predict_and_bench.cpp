// `predict` and `bench` both run a scenario under several policies and show the same report.
// `predict` runs it on the model, and `bench` on a card.

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/output/output_folder.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "bench/card/machine.hpp"
#include "bench/scenario/mixes.hpp"
#include "bench/study/study.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/scenario_options.hpp"
#include "cli/outputs.hpp"
#include "packer/policy.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/profile/profile_file.hpp"
#include "report/files/request_files.hpp"
#include "report/json/study_json.hpp"
#include "report/pages/study_page.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

void check_policy(const std::string& text) {
  if (!is_policy(text)) return;
  const std::string name = text.substr(0, text.find(':'));
  if (!is_policy(name)) throw InputError(name + " has no settings");
  std::vector<std::string_view> names(policy_names().begin(), policy_names().end());
  if (std::ranges::count(names, name) == 0) {
    names.insert(names.end(), {direct, time_slicing, under_run, plain_mps, mps_priorities});
    throw InputError(unknown_name("policy", name, names));
  }
  std::ignore = make_policy(text);
}

// Where `run` or MPS is studied and no scheduler is, nothing could capture a recording as a graph.
// Its time alone and its target are then those of the program as it is.
void keep_programs_unmodified(Scenario& scenario, const std::vector<std::string>& policies) {
  const auto is_run_or_mps = [](std::string_view name) {
    return name == under_run || uses_mps(name);
  };
  if (std::ranges::any_of(policies, is_policy) || std::ranges::none_of(policies, is_run_or_mps))
    return;
  for (TenantSpec& tenant : scenario.tenants) {
    if (!has_code(tenant.workload) && !tenant.has_host_workload() && !tenant.launch)
      tenant.launch = LaunchMode::recorded;
  }
}

std::vector<std::string> chosen_policies(const Options& options) {
  if (options.policies.empty()) return {policy_names().begin(), policy_names().end()};
  std::vector<std::string> chosen;
  for (const std::string& name : options.policies) {
    with_context("--policy", [&] { check_policy(name); });
    if (std::ranges::count(chosen, name) == 0) chosen.push_back(name);
  }
  return chosen;
}

// Returns the scenario with its random mixes drawn, and with any policies of --policy for them.
Scenario studied_scenario(const Options& options) {
  std::vector<std::string> policies = chosen_policies(options);
  Scenario scenario = chosen_scenario(options);
  if (!options.policies.empty()) scenario.compared = std::move(policies);
  draw_mixes(scenario, !options.tiny);
  return scenario;
}

// Returns the policies for all the tenants at once. They include those of the pairs and mixes.
std::vector<std::string> policies_for(const Options& options, const Scenario& scenario) {
  std::vector<std::string> policies = chosen_policies(options);
  for (const std::string& name : scenario.compared) {
    if (std::ranges::count(policies, name) == 0) policies.push_back(name);
  }
  return policies;
}

Conditions chosen_conditions(const Options& options, const Scenario& scenario) {
  Conditions conditions = scenario.calibration.conditions;
  conditions.profile_error = options.profile_error;
  conditions.is_profiled = !options.unprofiled;
  conditions.interference *= options.interference;
  if (!(options.profile_error >= -0.9 && options.profile_error <= 10)) {
    throw InputError("--profile-error: give a number from -0.9 to 10, like 0.2");
  }
  if (!(options.interference >= 0 && options.interference <= 100)) {
    throw InputError("--interference: give a number from 0 to 100, like 2");
  }
  if (!options.completion_delay.empty()) {
    conditions.costs.completion_delay = with_context(
        "--completion-delay", [&] { return parse_duration(options.completion_delay); });
  }
  return conditions;
}

// Keeps the requests if a file is to list them, and refuses too many to keep. Warns if --goodput
// has no rate to multiply.
void check_study(const Options& options, Scenario& scenario) {
  scenario.keeps_requests = !options.csv.empty() || !options.trace.empty();
  const double requests =
      scenario.expected_requests() * static_cast<double>(options.seeds.value_or(1));
  if (scenario.keeps_requests && requests > max_requests) {
    throw InputError(
        fmt::format("--seeds: they come to {:.0f} requests, and the limit is {:.0f}. Use fewer, or "
                    "shorten `duration`",
                    requests, max_requests));
  }
  if (scenario.pairs && scenario.members() < 2)
    scenario.warn(Warning::Code::ignored_option,
                  "--pairs: there is only one tenant, so there are none");
  if (options.goodput && requests == 0) {
    scenario.warn(Warning::Code::ignored_option,
                  "--goodput: no tenant has a rate to multiply, so there is none");
  }
}

// Holds the --html, --trace and --csv files. They are opened before the runs, so that a path which
// cannot be written is refused early.
class ReportFiles {
 public:
  ReportFiles(const Options& options, const OutputRule& rule) : outputs_(options, rule) {
    if (!options.trace.empty()) timeline_.emplace(options.trace, rule);
    if (!options.csv.empty()) csv_.emplace(options.csv, OutputKind::request_table, rule);
  }

  void show(const Report& report, const Scenario& scenario) {
    if (csv_) {
      write_requests(*csv_, report);
      csv_->commit();
    }
    if (timeline_) {
      add_requests(*timeline_, report);
      timeline_->commit();
    }
    outputs_.show(study_page(report, scenario), [&] { print_study_json(report, scenario); });
  }

 private:
  Outputs outputs_;
  std::optional<TimelineWriter> timeline_;
  std::optional<OutputFile> csv_;
};

// Refuses recorded tenants, which cannot run on a card, and drops each tenant's `launch` setting.
void require_code(Scenario& scenario) {
  for (TenantSpec& tenant : scenario.tenants) {
    if (!has_code(tenant.workload) && !tenant.has_host_workload()) {
      throw InputError(fmt::format(
          "{}: tenant \"{}\" is a recording, which holds no code to run. Use `infill predict`, or "
          "a workload such as builtin:triad",
          scenario.origin, tenant.name));
    }
    if (std::exchange(tenant.launch, std::nullopt)) {
      scenario.warn(Warning::Code::ignored_option,
                    fmt::format("tenant \"{}\": `launch` has no effect on a card", tenant.name));
    }
  }
}

// Returns the policies to measure. By default these include time-slicing and direct launches, but
// time-slicing is left out on a card where processes would not take turns.
std::vector<std::string> policies_on(const Card& card, const Options& options, Scenario& scenario) {
  std::vector<std::string> policies = policies_for(options, scenario);
  if (options.policies.empty())
    policies.insert(policies.begin(), {std::string(time_slicing), std::string(direct)});
  if (const auto mps = std::ranges::find_if(policies, uses_mps); mps != policies.end()) {
    throw InputError(fmt::format(
        "--policy: {} cannot be measured, since infill starts no MPS daemon. Use `infill predict`",
        *mps));
  }
  for (const std::string_view name : {time_slicing, under_run}) {
    if (card.no_time_slicing.empty() || std::erase(policies, name) == 0) continue;
    if (policies.empty())
      throw NoGpuError("there is no time-slicing here: " + card.no_time_slicing);
    std::erase(scenario.compared, name);
    scenario.warn(Warning::Code::policy_left_out,
                  fmt::format("{} is left out: {}", name, card.no_time_slicing));
  }
  return policies;
}

void save_profiles(const Scenario& scenario, const std::filesystem::path& folder,
                   const OutputRule& rule) {
  std::map<std::string, const Profile*> by_file;
  for (const TenantSpec* tenant : scenario.distinct_workloads()) {
    if ((tenant->recipe != nullptr || tenant->has_host_workload()) && tenant->has_kernels())
      by_file[tenant->profile_file()] = tenant->profile.get();
  }
  std::vector<FolderEntry> files;
  files.reserve(by_file.size());
  for (const auto& [name, profile] : by_file)
    files.push_back({name, OutputKind::profile, serialize_profile(*profile)});
  write_folder(folder, files, rule);
}

void warn_of_noise(Report& report) {
  std::vector<std::string> warnings;
  if (report.is_settled == false) {
    warnings.push_back(
        fmt::format("the noise was still high after {} rounds. Lengthen --duration", report.seeds));
  }
  if (report.card && report.card->was_throttled == true)
    warnings.emplace_back("the card lowered its clocks for power or heat");
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
}

}  // namespace

int predict_command(const Options& options) {
  Scenario scenario = studied_scenario(options);
  const std::vector<std::string> policies = policies_for(options, scenario);
  const Conditions conditions = chosen_conditions(options, scenario);
  scenario.saved_profiles = options.profiles;
  keep_programs_unmodified(scenario, policies);
  ReportFiles files(options, output_rule(options, scenario.input_files()));
  load_workloads(scenario, load_options(options));
  check_study(options, scenario);
  print_warnings(texts_of(scenario.warnings));
  const Report report = run_scenario(scenario, *make_model_platform(scenario, conditions),
                                     {policies, options.seeds.value_or(1), options.tune,
                                      options.goodput, 0, progress_line("running")});
  files.show(report, scenario);
  return 0;
}

int bench_command(const Options& options) {
  constexpr std::size_t least_rounds = 3;
  constexpr std::size_t most_rounds = 10;
  if (options.serve) {
    serve_as_host();
    return 0;
  }
  Scenario scenario = studied_scenario(options);
  const Card card = find_card(options.gpu.value_or(0));
  if (scenario.gpu.sms > 0 && !same_card(scenario.gpu, card.gpu)) {
    scenario.warn(Warning::Code::calibration, fmt::format("{} was asked for, and this is {}",
                                                          scenario.gpu.name, card.gpu.name));
    scenario.calibration = {};
  }
  const std::vector<std::string> policies = policies_on(card, options, scenario);
  const bool is_hosted = !options.host.empty();
  scenario.has_host = is_hosted;
  scenario.runs_on_card = !is_hosted;
  if (!is_hosted) require_code(scenario);
  load_workloads(scenario, {.device = card.gpu});
  // Warnings about the profiles do not apply, because the platform is about to time the workloads.
  if (!is_hosted) drop_warnings(scenario.warnings, Warning::Code::profile);
  const OutputRule rule = output_rule(options, scenario.input_files());
  if (!options.profiles.empty()) check_folder(options.profiles);
  ReportFiles files(options, rule);
  check_study(options, scenario);

  const std::unique_ptr<Platform> platform =
      is_hosted
          ? make_host_platform(scenario, {card.ordinal, options.host})
          : make_card_platform(
                scenario, {card.ordinal,
                           {std::filesystem::read_symlink("/proc/self/exe"), "bench", "--serve"}});
  if (!options.profiles.empty()) save_profiles(scenario, options.profiles, rule);
  print_warnings(texts_of(scenario.warnings));
  // The monitor samples the card's clocks from the progress callback. That is called just after
  // each run, while the clocks are still at their speed under load.
  CardMonitor monitor(card.uuid, card.cuda);
  Report report = run_scenario(
      scenario, *platform,
      {policies, options.seeds.value_or(least_rounds), options.tune, options.goodput,
       options.seeds ? 0 : most_rounds, [&monitor, line = progress_line("measuring")](double done) {
         monitor.sample();
         if (line) line(done);
       }});
  report.card = monitor.record();
  warn_of_noise(report);
  print_warnings({report.warnings.begin() + std::ssize(scenario.warnings), report.warnings.end()});
  if (!options.no_predict && std::ranges::all_of(scenario.tenants, &TenantSpec::has_kernels)) {
    report.prediction =
        std::make_shared<Report>(predict_again(scenario, report, progress_line("predicting")));
  }
  files.show(report, scenario);
  return 0;
}

}  // namespace infill::cli
