#include "report/pages/syntix_tables.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "bench/study/comparison.hpp"
#include "bench/study/kernel_sizes.hpp"
#include "report/pages/kernel_needs.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

// Syntix (Papadaki et al., 2019) reports this share of wasted threads and blocks saved, on average.
constexpr double syntix_share = 0.8;

struct KindOfMix {
  std::vector<MixReport> Report::* member;
  std::string_view one;
  std::string_view several;
};
constexpr std::array kinds_of_mix = {KindOfMix{&Report::pairs, "pair", "pairs"},
                                     KindOfMix{&Report::mixes, "random mix", "random mixes"}};

// Removes the columns that hold only dashes, such as those of a baseline that did not run.
Table without_empty_columns(Table table) {
  const auto body = std::span(table.rows).subspan(table.header_rows);
  for (std::size_t column = table.rows[0].size() - 1; column > 0; --column) {
    if (std::ranges::any_of(body, [&](const Row& row) { return row[column] != "-"; })) continue;
    for (Row& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
  return table;
}

std::string counted(std::size_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

// Returns a policy's reclaimed share, with the waste that it is a share of.
std::string reclaimed_of_waste(const PolicyReport* policy) {
  if (policy == nullptr || !policy->reclaimed_share) return "-";
  return fmt::format("{} of {}",
                     with_margin(policy->reclaimed_share, policy->reclaimed_margin, percent),
                     percent(policy->reclaimable_share.value_or(0)));
}

std::string shown(const std::optional<Mean>& mean, std::string (*format)(double)) {
  return mean ? with_margin(mean->value, mean->margin, format) : "-";
}

// Returns the report's subject among a mix's policies, or the last of them if it is not there.
const PolicyReport& subject_in(const MixReport& mix, const Report& report) {
  const PolicyReport* const subject = find_policy(mix, report.subject().name);
  return subject != nullptr ? *subject : mix.back();
}

// Says whether a figure reaches Syntix's, and whether its interval leaves that in doubt.
std::string against_syntix(double value, std::optional<double> margin) {
  return fmt::format("{}{}", value >= syntix_share ? "reached" : "not reached",
                     std::abs(value - syntix_share) < margin.value_or(0)
                         ? ", but 80% is within the interval"
                         : "");
}

// Sets each reading of Syntix's figure beside it. Only the `infill` policy sizes kernels by their
// sweeps, so this needs that policy to have run.
void add_readings(Page& page, const Report& report, const Scenario& scenario) {
  const PolicyReport* const ours = report.find("infill");
  if (ours == nullptr) return;
  Table table{{{"reading", "infill", "streams", "Syntix's 80%"}}, "lrrl"};
  if (const std::optional<Mean> saved = threads_saved(scenario)) {
    table.rows.push_back({"threads saved, over " + counted(saved->count, "kernel", "kernels"),
                          shown(saved, percent), "0%",
                          against_syntix(saved->value, saved->margin)});
  }
  if (ours->reclaimed_share) {
    table.rows.push_back({"reclaimed share of the waste, all at once", reclaimed_of_waste(ours),
                          reclaimed_of_waste(report.find("streams")),
                          against_syntix(*ours->reclaimed_share, ours->reclaimed_margin)});
  }
  for (const auto& [member, one, several] : kinds_of_mix) {
    const std::vector<Comparison> policies = compare_policies(report.*member);
    const auto reclaimed_by = [&](std::string_view name) {
      const auto policy = std::ranges::find(policies, name, &Comparison::name);
      return policy != policies.end() ? policy->reclaimed_share : std::nullopt;
    };
    if (const std::optional<Mean> mean = reclaimed_by("infill")) {
      table.rows.push_back({"reclaimed share, over " + counted(mean->count, one, several),
                            shown(mean, percent), shown(reclaimed_by("streams"), percent),
                            against_syntix(mean->value, mean->margin)});
    }
  }
  if (table.rows.size() == 1) return;
  page.add_heading("Against Syntix, with 95% confidence intervals");
  page.add(table);
  page.add(
      "Syntix (Papadaki et al., 2019) reports 80% of wasted threads and blocks saved, without a "
      "formula.");
  page.add(
      "Threads saved reads that literally, from the size that infill plans for each kernel beside "
      "an idle neighbour.");
  page.add(
      "The reclaimed share comes from the runs, and counts only what other kernels really used.");
}

void add_comparisons(Page& page, const std::vector<MixReport>& mixes) {
  Table table{{{"", "", "", "mean share", "", "mean share", ""},
               {"policy", "saved", "reclaimed", "over streams", "worst", "over equal", "worst"}},
              "lr",
              2};
  const auto worst = [](const std::optional<Mean>& mean) {
    return mean ? ratio(mean->least) : "-";
  };
  for (const Comparison& policy : compare_policies(mixes)) {
    table.rows.push_back({policy.name, shown(policy.saved_share, percent),
                          shown(policy.reclaimed_share, percent), shown(policy.over_streams, ratio),
                          worst(policy.over_streams), shown(policy.over_equal, ratio),
                          worst(policy.over_equal)});
  }
  page.add(without_empty_columns(table));
}

// Lists each mix under the report's subject. `predicted` has the same mixes on the model, or none.
void add_each_mix(Page& page, const Report& report, const std::vector<MixReport>& mixes,
                  std::span<const MixReport> predicted) {
  Table table{{{"under " + subject_in(mixes[0], report).name, "waste", "reclaimed", "mean share",
                "over streams", "over equal"}}};
  if (!predicted.empty()) table.rows[0].emplace_back("predicted mean share (error)");
  for (std::size_t i = 0; i < mixes.size(); ++i) {
    const PolicyReport& policy = subject_in(mixes[i], report);
    std::string names;
    for (const TenantReport& tenant : policy.tenants)
      names += (names.empty() ? "" : "+") + printable(tenant.name, 40);
    table.rows.push_back(
        {names, with_margin(policy.reclaimable_share, {}, percent),
         with_margin(policy.reclaimed_share, policy.reclaimed_margin, percent),
         with_margin(policy.geometric_mean_share, policy.geometric_mean_margin, ratio),
         with_margin(gain_over(mixes[i], policy, "streams"), {}, ratio),
         with_margin(gain_over(mixes[i], policy, "equal"), {}, ratio)});
    if (predicted.empty()) continue;
    const double share = subject_in(predicted[i], report).geometric_mean_share;
    table.rows.back().push_back(
        fmt::format("{} ({:+.0f}%)", ratio(share),
                    100 * ((share / std::max(policy.geometric_mean_share, 1e-9)) - 1)));
  }
  page.add(without_empty_columns(table));
}

}  // namespace

void add_sweep_results(Page& page, const Report& report, const Scenario& scenario) {
  if (scenario.sweep) add_readings(page, report, scenario);
  add_kernel_needs(page, scenario);
}

void add_mix_tables(Page& page, const Report& report) {
  for (const auto& [member, one, several] : kinds_of_mix) {
    const std::vector<MixReport>& mixes = report.*member;
    if (mixes.empty()) continue;
    page.add_heading(
        fmt::format("Over {}, with 95% confidence intervals and geometric means of ratios",
                    counted(mixes.size(), one, several)));
    add_comparisons(page, mixes);
    add_each_mix(
        page, report, mixes,
        report.prediction ? std::span((*report.prediction).*member) : std::span<const MixReport>());
  }
}

}  // namespace infill
