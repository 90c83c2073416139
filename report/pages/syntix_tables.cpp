#include "report/pages/syntix_tables.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "base/text.hpp"
#include "profiler/kernel_name.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

Table needs_table(const Scenario& scenario) {
  Table table{
      {{"", "", "asks for", "needs", "of its", "", "SMs"},
       {"tenant", "kernel", "blocks x threads", "blocks x threads", "threads", "", "needed", ""}},
      "llrrrlrl",
      2};
  for (const TenantSpec* tenant : scenario.distinct_workloads()) {
    for (const KernelProfile& kernel : tenant->profile->kernels) {
      const GeometryPoint asked{kernel.footprint.grid.count(),
                                static_cast<int>(kernel.footprint.block.count())};
      const GeometryPoint needed = kernel.elastic ? kernel.elastic->needed() : asked;
      const auto shape = [](GeometryPoint point) {
        return fmt::format("{} x {}", point.blocks, point.threads);
      };
      const double part =
          static_cast<double>(needed.total_threads()) / static_cast<double>(asked.total_threads());
      table.rows.push_back({printable(tenant->name, 40), printable(short_name(kernel.name), 32),
                            shape(asked), kernel.elastic ? shape(needed) : "-",
                            kernel.elastic ? fmt::format("{:.1f}%", 100 * part) : "-",
                            kernel.elastic ? to_string(kernel.elastic->source) : "",
                            std::to_string(kernel.scaling.needed().sms),
                            to_string(kernel.scaling.source)});
    }
  }
  return table;
}

// Returns the ratio of the two policies' geometric mean shares.
double gain_of(const PolicyReport& streams, const PolicyReport& packed) {
  return packed.geometric_mean_share / std::max(streams.geometric_mean_share, 1e-9);
}

Row mix_row(std::string name, const PolicyReport& streams, const PolicyReport& packed) {
  return {std::move(name),
          with_margin(streams.reclaimed_share, streams.reclaimed_margin, percent),
          with_margin(packed.reclaimed_share, packed.reclaimed_margin, percent),
          with_margin(streams.work_rate, streams.work_rate_margin, ratio),
          with_margin(packed.work_rate, packed.work_rate_margin, ratio),
          ratio(gain_of(streams, packed)) + "x"};
}

// Returns each mix of tenants as its name and its results under `streams` and under `infill`. All
// tenants together come first, if both policies ran them, and each pair follows.
std::vector<std::tuple<std::string, const PolicyReport*, const PolicyReport*>> mixes_of(
    const Report& report) {
  std::vector<std::tuple<std::string, const PolicyReport*, const PolicyReport*>> mixes;
  if (report.find("streams") != nullptr && report.find("infill") != nullptr) {
    mixes.emplace_back("all at once", report.find("streams"), report.find("infill"));
  }
  for (const std::vector<PolicyReport>& pair : report.pairs) {
    const std::vector<TenantReport>& two = pair[0].tenants;
    mixes.emplace_back(printable(two[0].name, 40) + " + " + printable(two[1].name, 40),
                       &pair.front(), &pair.back());
  }
  return mixes;
}

}  // namespace

void add_syntix_tables(Page& page, const Report& report, const Scenario& scenario) {
  if (scenario.sweep) {
    page.add_heading("What each kernel asks for, and what it needs to run within 5% of that time");
    page.add(needs_table(scenario));
  }
  const auto mixes = mixes_of(report);
  if (mixes.empty() || (!scenario.sweep && !scenario.pairs)) return;
  page.add_heading("What comes back");
  Table table{{{"", "reclaimed", "", "work rate", "", "mean share"},
               {"mix", "streams", "infill", "streams", "infill", "over streams"}},
              "lr",
              2};
  for (const auto& [name, streams, packed] : mixes)
    table.rows.push_back(mix_row(name, *streams, *packed));
  if (const auto predicted = report.prediction ? mixes_of(*report.prediction) : decltype(mixes)();
      predicted.size() == mixes.size()) {
    table.rows[1].emplace_back("predicted (error)");
    for (std::size_t i = 0; i < mixes.size(); ++i) {
      const double gain = gain_of(*get<1>(predicted[i]), *get<2>(predicted[i]));
      const double measured = gain_of(*get<1>(mixes[i]), *get<2>(mixes[i]));
      table.rows[i + 2].push_back(
          fmt::format("{:.2f}x ({:+.0f}%)", gain, 100 * ((gain / std::max(measured, 1e-9)) - 1)));
    }
  }
  page.add(table);
  page.add(
      "Syntix (Papadaki et al., 2019) reports 80% reclaimed on average. The formula here is ours.");
}

}  // namespace infill
