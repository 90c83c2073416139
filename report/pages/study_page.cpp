#include "report/pages/study_page.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/pages/charts.hpp"
#include "report/pages/syntix_tables.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

std::string verdict_of(const PolicyReport& policy) {
  const double saved = policy.saved_share.value_or(0);
  const std::string saving =
      saved > -0.005 ? fmt::format("saves {} of the GPU time", percent(std::abs(saved)))
                     : fmt::format("takes {} more GPU time than running in turn", percent(-saved));
  const auto met = std::ranges::count(policy.tenants, true, &TenantReport::target_met);
  const auto missed = std::ranges::count(policy.tenants, false, &TenantReport::target_met);
  if (std::ranges::any_of(policy.tenants, &TenantReport::overloaded))
    return policy.name + " is overloaded.";
  if (met + missed == 0) return fmt::format("{} {}.", policy.name, saving);
  if (missed == 0) return fmt::format("{} meets every target and {}.", policy.name, saving);
  return fmt::format(
      "{} {}, and misses {}.", policy.name, saving,
      met + missed == 1 ? "the target" : fmt::format("{} of {} targets", missed, met + missed));
}

std::string verdict_of(const Report& report) {
  std::string verdict = verdict_of(report.subject());
  const PolicyReport* const streams = report.find("streams");
  if (report.streams_suffice())
    return verdict + " On this mix, infill gains nothing over plain streams.";
  return streams != nullptr && streams != &report.subject()
             ? verdict + " The baseline " + verdict_of(*streams)
             : verdict;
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

// Builds the main table, which has a column for each policy and a row for each figure.
class PolicyTable {
 public:
  explicit PolicyTable(const Report& report) : report_(report) {
    add("", [](const PolicyReport& policy) { return fmt::format("{:>8}", policy.name); });
    add("verdict", &PolicyReport::verdict);
    add_figure("saved share", &PolicyReport::saved_share, &PolicyReport::saved_margin, percent,
               false);
    add_figure("reclaimed share", &PolicyReport::reclaimed_share, &PolicyReport::reclaimed_margin,
               percent, false);
    add_figure("work rate", &PolicyReport::work_rate, &PolicyReport::work_rate_margin, ratio);
    add_figure("mean share (geometric)", &PolicyReport::geometric_mean_share,
               &PolicyReport::geometric_mean_margin, ratio);
    if (report.policies.front().goodput) {
      add("goodput", [](const PolicyReport& policy) {
        return policy.goodput ? with_margin(policy.goodput->multiple, policy.goodput->margin, ratio)
                              : "-";
      });
    }
    for (std::size_t i = 0; i < report.policies.front().tenants.size(); ++i) add_tenant(i);
  }

  Table table;

 private:
  template <class Cell>
  void add(std::string label, Cell cell) {
    Row& row = table.rows.emplace_back() = {std::move(label)};
    for (const PolicyReport& policy : report_.policies) row.emplace_back(std::invoke(cell, policy));
  }

  // Adds a row with the model's prediction of a measured figure, and its error. The error is
  // relative if `is_relative`, and in percentage points for a figure that can be near 0.
  template <class Value>
  void add_prediction(Value value_of, std::string (*format)(double), bool is_relative) {
    if (!report_.prediction) return;
    add("    predicted (error)", [&](const PolicyReport& policy) -> std::string {
      const std::optional<double> measured = std::invoke(value_of, policy);
      const std::optional<double> predicted = std::invoke(
          value_of, report_.prediction
                        ->policies[static_cast<std::size_t>(&policy - report_.policies.data())]);
      if (!predicted) return "-";
      if (!measured || *measured == 0) return format(*predicted);
      return fmt::format("{} ({:+.0f}{})", format(*predicted),
                         100 * (*predicted - *measured) / (is_relative ? *measured : 1),
                         is_relative ? "%" : " pt");
    });
  }

  template <class Value, class MarginOf>
  void add_figure(std::string label, Value value_of, MarginOf margin_of,
                  std::string (*format)(double), bool is_relative = true) {
    add(std::move(label), [&](const PolicyReport& policy) {
      return with_margin(std::invoke(value_of, policy), std::invoke(margin_of, policy), format);
    });
    add_prediction(value_of, format, is_relative);
  }

  void add_tenant(std::size_t i) {
    const TenantReport& any = report_.policies.front().tenants[i];
    table.rows.emplace_back();
    table.rows.push_back({printable(any.name, 40)});
    add_figure(
        "  share", [i](const PolicyReport& policy) { return policy.tenants[i].share; },
        [i](const PolicyReport& policy) { return policy.tenants[i].share_margin; }, ratio);
    add("  p50", [i](const PolicyReport& policy) { return time_or_dash(policy.tenants[i].p50); });
    add(fmt::format("  p99 (alone {})", time_or_dash(any.alone_p99)),
        [i](const PolicyReport& policy) {
          const TenantReport& tenant = policy.tenants[i];
          const std::string p99 =
              (tenant.p99 && tenant.p99_is_rough() ? "~" : "") + time_or_dash(tenant.p99);
          return tenant.p99 && tenant.p99_margin_us
                     ? p99 + " +-" + percent(Micros(*tenant.p99_margin_us) / *tenant.p99)
                     : p99;
        });
    add_prediction(
        [i](const PolicyReport& policy) {
          const std::optional<Micros> p99 = policy.tenants[i].p99;
          return p99 ? std::optional(p99->count()) : std::nullopt;
        },
        [](double us) { return format_time(Micros(us)); }, true);
    if (!any.target_met) return;
    add("  target " + time_or_dash(any.target), [i](const PolicyReport& policy) {
      return policy.tenants[i].target_met == true ? "met" : "MISSED";
    });
  }

  const Report& report_;
};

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
  page.add(describe_run(report));
  page.add(study_charts(report, scenario));
  page.add(PolicyTable(report).table);
  const bool any_rough = std::ranges::any_of(report.policies, [](const PolicyReport& policy) {
    return std::ranges::any_of(policy.tenants, &TenantReport::p99_is_rough);
  });
  if (any_rough) page.add("~ rough: fewer than 1,000 requests");
  add_baselines(page, report);
  add_syntix_tables(page, report, scenario);
  add_limits(page, report.subject());
  page.add_list("Assumed", report.assumptions);
  if (report.prediction)
    page.add_list("Assumed by the predictions", report.prediction->assumptions);
  return page;
}

}  // namespace infill
