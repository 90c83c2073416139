#include "bench/study/study.hpp"

#include <algorithm>
#include <numeric>

#include "bench/scenario/timeline.hpp"
#include "bench/study/limits.hpp"
#include "bench/study/search.hpp"
#include "bench/study/sm_use.hpp"

namespace infill {
namespace {

// The noise is low when the 95% margins of the work rate and of each p99 are within these fractions
// of their figures.
constexpr double quiet_rate = 0.02;
constexpr double quiet_p99 = 0.1;

// Estimates the number of runs, for reporting progress. A search's length is not known in advance.
double expected_runs(const ScenarioRunner& runner, const Study& study, bool finds_goodput) {
  const Scenario& scenario = runner.scenario();
  const std::size_t pairs = scenario.pairs ? scenario.members() * (scenario.members() - 1) / 2 : 0;
  const auto seeds = static_cast<double>(std::max(study.seeds, study.most_seeds));
  auto runs =
      static_cast<double>((pairs + scenario.mixes.size()) * scenario.compared.size() * study.seeds);
  for (const std::string& policy : study.policies) {
    const double choices =
        study.tune && is_policy(policy)
            ? 2 * static_cast<double>(tuning_choices(runner, PolicyChoice::parse(policy)))
            : 0;
    runs += ((finds_goodput ? 7 : 1) + choices) * seeds;
    runs += finds_goodput ? choices : 0;
  }
  return runs;
}

// `Rounds` runs some tenants under several policies. A round runs every policy with one seed. Each
// round starts with a different policy, so that a card's drift affects all policies alike.
class Rounds {
 public:
  Rounds(ScenarioRunner& runner, std::vector<std::string> policies,
         std::vector<std::size_t> tenants)
      : runner_(runner),
        policies_(std::move(policies)),
        tenants_(std::move(tenants)),
        runs_(policies_.size()) {}

  /// Runs a round for each of the runner's seeds that has not had one.
  void catch_up() {
    const std::size_t count = policies_.size();
    const std::size_t first = runs_[0].size();
    const auto policy_at = [&](std::size_t i) { return (first + (i / count) + i) % count; };
    std::vector<MixRun> runs = runner_.map((runner_.seeds() - first) * count, [&](std::size_t i) {
      return runner_.run(policies_[policy_at(i)], first + (i / count), tenants_);
    });
    for (std::size_t i = 0; i < runs.size(); ++i) runs_[policy_at(i)].push_back(std::move(runs[i]));
  }

  // Returns whether the noise is low under every policy.
  [[nodiscard]] bool is_quiet() const {
    return std::ranges::all_of(runs_, [&](const std::vector<MixRun>& runs) {
      const PolicyReport policy = report_policy(runner_, runs);
      // A p99 that is far beyond its target need not be known precisely.
      const auto has_quiet_tail = [](const TenantReport& tenant) {
        if (!tenant.target || !tenant.p99 || *tenant.p99 > 2 * *tenant.target) return true;
        return tenant.p99_margin_us && Micros(*tenant.p99_margin_us) <= quiet_p99 * *tenant.p99;
      };
      return policy.work_rate_margin && *policy.work_rate_margin <= quiet_rate * policy.work_rate &&
             std::ranges::all_of(policy.tenants, has_quiet_tail);
    });
  }

  [[nodiscard]] std::vector<PolicyReport> reports() && {
    std::vector<PolicyReport> reports;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      PolicyReport& report = reports.emplace_back(report_policy(runner_, std::move(runs_[i])));
      report.name = policies_[i];
      report.choice = PolicyChoice::parse(policies_[i]);
    }
    return reports;
  }

 private:
  ScenarioRunner& runner_;
  std::vector<std::string> policies_;
  std::vector<std::size_t> tenants_;
  std::vector<std::vector<MixRun>> runs_;
};

// Returns whether every target had enough requests at this multiple of the rates. A multiple of 0
// claims nothing.
bool was_tested_at(double load, const Scenario& scenario, const PolicyReport& policy) {
  for (std::size_t i = 0; i < policy.tenants.size() && load > 0; ++i) {
    const TenantSpec& spec = scenario.tenants[i];
    const double offered =
        static_cast<double>(policy.tenants[i].offered) * (spec.arrivals ? load : 1);
    if (spec.has_target() && offered < least_for_a_test) return false;
  }
  return true;
}

// Runs the subject again on each of the platform's what-ifs.
std::vector<Alternative> alternatives_to(ScenarioRunner& runner, const PolicyReport& subject) {
  const std::vector<WhatIf> what_ifs = runner.platform().what_ifs();
  return runner.map(what_ifs.size(), [&](std::size_t i) {
    PolicyReport again =
        report_policy(runner, runner.run(subject.choice.text(), *what_ifs[i].platform));
    again.name = subject.name;
    again.choice = subject.choice;
    return Alternative{what_ifs[i].name, what_ifs[i].supposition, std::move(again)};
  });
}

std::vector<MixReport> study_mixes(ScenarioRunner& runner, const std::vector<std::string>& policies,
                                   const std::vector<std::vector<std::size_t>>& mixes) {
  return runner.map(mixes.size(), [&](std::size_t i) {
    Rounds rounds(runner, policies, mixes[i]);
    rounds.catch_up();
    std::vector<PolicyReport> reports = std::move(rounds).reports();
    for (PolicyReport& report : reports) {
      for (TenantReport& tenant : report.tenants) tenant.runs = {};
    }
    return reports;
  });
}

}  // namespace

std::vector<MixReport> study_pairs(ScenarioRunner& runner,
                                   const std::vector<std::string>& policies) {
  std::vector<std::vector<std::size_t>> pairs;
  for (std::size_t a = 0; a < runner.scenario().members(); ++a) {
    for (std::size_t b = a + 1; b < runner.scenario().members(); ++b) pairs.push_back({a, b});
  }
  return study_mixes(runner, policies, pairs);
}

Report run_scenario(const Scenario& scenario, const Platform& platform, const Study& study) {
  Report report{.source = std::string(platform.source()),
                .gpu = scenario.gpu,
                .duration = scenario.duration,
                .seed = scenario.seed,
                .is_tuned = study.tune,
                .warnings = texts_of(scenario.warnings)};
  const bool finds_goodput = study.goodput && scenario.expected_requests() > 0;
  const auto is_tuned = [&](std::size_t i) { return study.tune && is_policy(study.policies[i]); };
  double runs = 1;
  ScenarioRunner runner(scenario, platform, study.seeds, [&](double done) {
    if (study.progress) study.progress(std::min(0.99, done / runs));
  });
  runs = expected_runs(runner, study, finds_goodput);
  if (scenario.pairs) report.pairs = study_pairs(runner, scenario.compared);
  report.mixes = study_mixes(runner, scenario.compared, scenario.mixes);

  std::vector<std::size_t> everyone(scenario.members());
  std::iota(everyone.begin(), everyone.end(), 0);
  Rounds rounds(
      runner,
      runner.map(
          study.policies.size(),
          [&](std::size_t i) {
            return is_tuned(i)
                       ? tune_for_shares(runner, PolicyChoice::parse(study.policies[i])).text()
                       : study.policies[i];
          }),
      everyone);
  for (rounds.catch_up(); study.most_seeds > 0; rounds.catch_up()) {
    report.is_settled = rounds.is_quiet();
    if (*report.is_settled || runner.seeds() >= study.most_seeds) break;
    runner.add_seeds(1);
  }
  report.policies = std::move(rounds).reports();

  const auto goodputs = runner.map(finds_goodput ? study.policies.size() : 0, [&](std::size_t i) {
    return (is_tuned(i) ? tune_for_goodput : find_goodput)(runner,
                                                           PolicyChoice::parse(study.policies[i]));
  });
  for (std::size_t i = 0; i < report.policies.size(); ++i) {
    PolicyReport& policy = report.policies[i];
    policy.name = study.policies[i];
    if (finds_goodput)
      policy.goodput.emplace(goodputs[i]).is_tested =
          was_tested_at(goodputs[i].multiple, scenario, policy);
    explain_limits(scenario, policy);
    chart_sm_use(runner, policy);
  }
  report.alternatives = alternatives_to(runner, report.subject());
  for (Alternative& other : report.alternatives) explain_limits(scenario, other.subject);
  report.seeds = runner.seeds();
  report.window = runner.window();
  report.replayed = describe_replay(scenario, report.seeds);
  report.assumptions = platform.assumptions();
  std::ranges::move(scenario.describe_estimates(), std::back_inserter(report.assumptions));
  if (scenario.lanes == GreenLanes::off) report.assumptions.emplace_back("no green contexts");
  for (const std::string& warning : platform.warnings()) report.warnings.push_back(warning);
  return report;
}

Report predict_again(const Scenario& scenario, const Report& measured,
                     std::function<void(double)> progress) {
  Study study{.seeds = measured.seeds, .progress = std::move(progress)};
  for (const PolicyReport& policy : measured.policies)
    study.policies.push_back(policy.choice.text());
  return run_scenario(scenario, *make_model_platform(scenario, scenario.calibration.conditions),
                      study);
}

}  // namespace infill
