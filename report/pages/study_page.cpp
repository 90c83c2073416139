#include "report/pages/study_page.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/pages/charts.hpp"
#include "report/pages/policy_tables.hpp"
#include "report/pages/syntix_tables.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

std::string saving_of(const PolicyReport& policy) {
  const double saved = policy.saved_share.value_or(0);
  return saved > -0.005
             ? fmt::format("saves {} of the GPU time", percent(std::abs(saved)))
             : fmt::format("takes {} more GPU time than running in turn", percent(-saved));
}

std::string verdict_of(const PolicyReport& policy) {
  const std::string saving = saving_of(policy);
  const auto met = std::ranges::count(policy.tenants, true, &TenantReport::target_met);
  const auto missed = std::ranges::count(policy.tenants, false, &TenantReport::target_met);
  if (policy.is_overloaded()) return policy.name + " is overloaded.";
  if (met + missed == 0) return fmt::format("{} {}.", policy.name, saving);
  if (missed == 0 && !policy.is_tested()) {
    const auto untested = std::ranges::count(policy.tenants, true, &TenantReport::is_untested);
    return fmt::format("{} {}, and {}its targets are untested.", policy.name, saving,
                       untested < met ? "some of " : "");
  }
  if (missed == 0) return fmt::format("{} meets every target and {}.", policy.name, saving);
  return fmt::format(
      "{} {}, and misses {}.", policy.name, saving,
      met + missed == 1 ? "the target" : fmt::format("{} of {} targets", missed, met + missed));
}

// Returns a sentence, after a space, on the untested target that had the fewest requests.
std::string describe_few_requests(const PolicyReport& policy) {
  const TenantReport& fewest = *std::ranges::min_element(policy.tenants, {}, [](auto& tenant) {
    return std::pair(!tenant.is_untested, tenant.offered);
  });
  if (!fewest.is_untested || fewest.offered >= least_for_a_test) return "";
  return fmt::format(" {} got too few requests for a p99: lengthen --duration, or add --seeds.",
                     printable(fewest.name, 40));
}

// Sums up the report's subject, and sets it beside its best rival.
std::string verdict_of(const Report& report) {
  std::string verdict = verdict_of(report.subject());
  verdict += describe_few_requests(report.subject());
  if (report.rivals().empty() || !report.subject().is_tested()) return verdict;
  const bool has_targets = std::ranges::any_of(
      report.subject().tenants, [](const TenantReport& t) { return t.target_met.has_value(); });
  const char* const test = has_targets ? "meets every target" : "keeps up";
  if (const PolicyReport* const rival = report.best_rival()) {
    verdict +=
        fmt::format(" The best baseline that {}, {}, {}.", test, rival->name, saving_of(*rival));
  } else {
    verdict += fmt::format(" No baseline that was run {}.", test);
  }
  if (const std::optional<double> gain = report.gain_over_streams(); gain && *gain <= 1.02) {
    verdict += *gain < 0.98 ? " On this mix, plain streams give a higher mean share than infill."
                            : " On this mix, infill gains nothing over plain streams.";
  }
  return verdict;
}

// Says how the headline changes under an alternative, with the p50 that moves most.
std::string describe_alternative(const Alternative& alternative, const PolicyReport& subject) {
  double most = std::log(1.05);
  std::string moved;
  for (std::size_t i = 0; const TenantReport& tenant : alternative.subject.tenants) {
    const std::optional<Duration> usual = subject.tenants[i++].p50;
    const double change =
        usual && tenant.p50 ? std::abs(std::log(Micros(*tenant.p50) / *usual)) : 0;
    if (change <= most) continue;
    most = change;
    moved = fmt::format(", and the p50 of {} is {} in place of {}", printable(tenant.name, 40),
                        time_or_dash(tenant.p50), time_or_dash(usual));
  }
  const std::string verdict = verdict_of(alternative.subject);
  if (verdict == verdict_of(subject) && moved.empty())
    return fmt::format("If {}, which is not known, the headline is the same.",
                       alternative.supposition);
  return fmt::format("If {}, which is not known: {} Its work rate is then {} in place of {}{}.",
                     alternative.supposition, verdict, ratio(alternative.subject.work_rate),
                     ratio(subject.work_rate), moved);
}

std::string describe_run(const Report& report) {
  const std::size_t tenants = report.policies.front().tenants.size();
  std::string text = fmt::format("{} {} for {}, ", tenants, tenants == 1 ? "tenant" : "tenants",
                                 format_time(report.duration));
  text += report.seeds == 1 ? fmt::format("seed {}", report.seed)
                            : fmt::format("seeds {} to {} pooled, with 95% confidence intervals",
                                          report.seed, report.seed + report.seeds - 1);
  if (const auto& card = report.card) {
    text += fmt::format(". Driver {}, {}", card->driver.value_or("unknown"), card->cuda);
    if (card->lowest_sm_mhz && card->highest_sm_mhz) {
      text += fmt::format(", SMs at {} to {} MHz", *card->lowest_sm_mhz, *card->highest_sm_mhz);
    }
    if (card->memory_mhz) text += fmt::format(", memory at {} MHz", *card->memory_mhz);
  }
  return text;
}

// Notes which baselines are reimplementations, and lists the settings that --tune chose.
void add_baselines(Page& page, const Report& report) {
  std::vector<Row> tuned;
  std::vector<std::string> reimplementations;
  for (const PolicyReport& policy : report.policies) {
    const std::string& name = policy.choice.name;
    if (is_policy(name) && make_policy(name)->is_reimplementation() &&
        std::ranges::count(reimplementations, name) == 0)
      reimplementations.push_back(name);
    Row row = {"  " + policy.choice.text()};
    if (policy.goodput && policy.goodput->policy.text() != policy.choice.text()) {
      row.push_back("for goodput, " + policy.goodput->policy.text());
    }
    if (row.size() > 1 || policy.choice.text() != policy.name) tuned.push_back(row);
  }
  if (!reimplementations.empty()) {
    page.add(fmt::format("{}: our reimplementations of published policies, not those systems{}",
                         fmt::join(reimplementations, ", "),
                         report.is_tuned ? "" : ". --tune fits them to this mix"));
  }
  if (report.is_tuned && !tuned.empty()) {
    page.add_heading("Tuned to");
    page.add(Table{tuned, "l", 0});
  }
}

void add_limits(Page& page, const PolicyReport& policy) {
  page.add_heading("What limits each tenant under " + policy.name);
  Table table{{}, "l", 0};
  for (const TenantReport& tenant : policy.tenants) {
    table.rows.push_back(
        {"  " + printable(tenant.name, 40), tenant.limit.cause + ": " + tenant.limit.detail});
  }
  page.add(table);
}

}  // namespace

Page study_page(const Report& report, const Scenario& scenario) {
  Page page{report.source == to_string(Source::predicted) ? "predict" : "bench",
            describe_source(report.source, report.gpu), verdict_of(report), report.warnings};
  if (!scenario.is_measured()) page.verdict += scenario.describe_omissions();
  for (const Alternative& alternative : report.alternatives)
    page.add(describe_alternative(alternative, report.subject()));
  page.add(describe_run(report));
  add_sweep_results(page, report, scenario);
  if (scenario.sweep) page.add_heading("All at once");
  page.add(study_charts(report, scenario));
  add_policy_tables(page, report);
  add_baselines(page, report);
  add_mix_tables(page, report);
  add_limits(page, report.subject());
  page.add_list("Replayed", report.replayed);
  page.add_list("Assumed", report.assumptions);
  if (report.prediction)
    page.add_list("Assumed by the predictions", report.prediction->assumptions);
  return page;
}

}  // namespace infill
