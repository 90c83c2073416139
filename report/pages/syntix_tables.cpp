#include "report/pages/syntix_tables.hpp"

#include <algorithm>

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

std::string shown(const std::optional<Mean>& mean, std::string (*format)(double)) {
  return mean ? with_margin(mean->value, mean->margin, format) : "-";
}

// Returns the report's subject among a mix's policies, or the last of them if it is not there.
const PolicyReport& subject_in(const MixReport& mix, const Report& report) {
  const PolicyReport* const subject = find_policy(mix, report.subject().name);
  return subject != nullptr ? *subject : mix.back();
}

Row reading_row(std::string reading, const Mean& mean, const std::string& streams) {
  const bool is_unsure = std::abs(mean.value - syntix_share) < mean.margin.value_or(0);
  return {std::move(reading), shown(mean, percent), streams,
          fmt::format("{}{}", mean.value >= syntix_share ? "reached" : "not reached",
                      is_unsure ? ", but 80% is within the interval" : "")};
}

// Sets each reading of Syntix's figure beside it. Only the `infill` policy sizes kernels by their
// sweeps, so this needs that policy to have run.
void add_readings(Page& page, const Report& report, const Scenario& scenario) {
  const PolicyReport* const ours = report.find("infill");
  if (ours == nullptr) return;
  Table table{{{"reading", "infill", "streams", "Syntix's 80%"}}, "lrrl"};
  if (const std::optional<Mean> saved = threads_saved(scenario))
    table.rows.push_back(
        reading_row(fmt::format("threads saved, over {} kernels", saved->count), *saved, "0%"));
  if (ours->reclaimed_share) {
    const PolicyReport* const streams = report.find("streams");
    table.rows.push_back(
        reading_row(fmt::format("reclaimed share of a {} waste, all at once",
                                percent(ours->reclaimable_share.value_or(0))),
                    {*ours->reclaimed_share, ours->reclaimed_margin},
                    streams != nullptr
                        ? with_margin(streams->reclaimed_share, streams->reclaimed_margin, percent)
                        : "-"));
  }
  for (const auto& [mixes, what] :
       {std::pair(&report.pairs, "pairs"), {&report.mixes, "random mixes"}}) {
    const std::vector<Comparison> policies = compare_policies(*mixes);
    const auto reclaimed_by = [&](std::string_view name) {
      const auto policy = std::ranges::find(policies, name, &Comparison::name);
      return policy != policies.end() ? policy->reclaimed_share : std::nullopt;
    };
    if (const std::optional<Mean> mean = reclaimed_by("infill")) {
      table.rows.push_back(
          reading_row(fmt::format("reclaimed share, over {} {}", mean->count, what), *mean,
                      shown(reclaimed_by("streams"), percent)));
    }
  }
  if (table.rows.size() == 1) return;
  page.add_heading("Against Syntix, with 95% confidence intervals");
  page.add(table);
  page.add(
      "Syntix (Papadaki et al., 2019) reports 80% of wasted threads and blocks saved, without a "
      "formula.");
  page.add(
      "Threads saved reads that literally. The reclaimed share counts only what other kernels "
      "really used.");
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
  page.add(table);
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
  page.add(table);
}

}  // namespace

void add_sweep_results(Page& page, const Report& report, const Scenario& scenario) {
  if (scenario.sweep) add_readings(page, report, scenario);
  add_kernel_needs(page, scenario);
}

void add_mix_tables(Page& page, const Report& report) {
  for (const auto& [member, what] :
       {std::pair(&Report::pairs, "pairs"), {&Report::mixes, "random mixes"}}) {
    const std::vector<MixReport>& mixes = report.*member;
    if (mixes.empty()) continue;
    page.add_heading(fmt::format("Over {} {}, with 95% confidence intervals", mixes.size(), what));
    add_comparisons(page, mixes);
    add_each_mix(
        page, report, mixes,
        report.prediction ? std::span((*report.prediction).*member) : std::span<const MixReport>());
  }
}

}  // namespace infill
