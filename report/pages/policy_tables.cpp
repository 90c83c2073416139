#include "report/pages/policy_tables.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/formatting.hpp"

namespace infill {
namespace {

using Figure = std::function<std::optional<double>(const PolicyReport&)>;

struct Column {
  std::string heading;
  std::function<std::string(const PolicyReport&)> cell;
  // The figure to compare with its prediction, or null if the column has no prediction.
  Figure figure{};
  std::string (*format)(double) = nullptr;
};

// Returns a column that shows a figure with its margin of error.
Column figure_column(std::string heading, const Figure& figure, const Figure& margin,
                     std::string (*format)(double)) {
  return {std::move(heading),
          [=](const PolicyReport& p) { return with_margin(figure(p), margin(p), format); }, figure,
          format};
}

// Returns the prediction with its error. A percentage can be near 0, so its error is in points.
std::string predicted_cell(const Column& column, const PolicyReport& card,
                           const PolicyReport& model) {
  if (!column.figure) return "";
  const std::optional<double> measured = column.figure(card);
  const std::optional<double> predicted = column.figure(model);
  if (!predicted) return "-";
  if (!measured || *measured == 0) return column.format(*predicted);
  const bool is_in_points = column.format == percent;
  return fmt::format("{} ({:+.0f}{})", column.format(*predicted),
                     100 * (*predicted - *measured) / (is_in_points ? 1 : *measured),
                     is_in_points ? " pt" : "%");
}

// `align` is as in `Table`, and includes the first column, which names the policy.
Table table_of(const Report& report, const std::vector<Column>& columns, std::string align) {
  Table table{{{"policy"}}, std::move(align)};
  for (const Column& column : columns) table.rows[0].push_back(column.heading);
  for (std::size_t i = 0; i < report.policies.size(); ++i) {
    const PolicyReport& policy = report.policies[i];
    table.rows.push_back({policy.name});
    for (const Column& column : columns) table.rows.back().push_back(column.cell(policy));
    if (!report.prediction) continue;
    table.rows.push_back({"  predicted (error)"});
    for (const Column& column : columns)
      table.rows.back().push_back(predicted_cell(column, policy, report.prediction->policies[i]));
  }
  return table;
}

Table policies_table(const Report& report) {
  using Policy = PolicyReport;
  std::vector<Column> columns = {
      {"verdict", &Policy::verdict},
      figure_column("saved", &Policy::saved_share, &Policy::saved_margin, percent),
      figure_column("reclaimed", &Policy::reclaimed_share, &Policy::reclaimed_margin, percent),
      figure_column("work rate", &Policy::work_rate, &Policy::work_rate_margin, ratio),
      figure_column("mean share", &Policy::geometric_mean_share, &Policy::geometric_mean_margin,
                    ratio)};
  if (report.policies.front().goodput) {
    columns.push_back({"goodput", [](const Policy& policy) {
                         const std::optional<Goodput>& goodput = policy.goodput;
                         if (!goodput) return std::string("-");
                         return with_margin(goodput->multiple, goodput->margin, ratio) +
                                (goodput->is_tested ? "" : " untested");
                       }});
  }
  return table_of(report, columns, "llr");
}

std::string p99_cell(const TenantReport& tenant) {
  std::string cell = (tenant.p99 && tenant.p99_is_rough() ? "~" : "") + time_or_dash(tenant.p99);
  if (tenant.p99 && tenant.p99_margin_us)
    cell += " +-" + percent(Micros(*tenant.p99_margin_us) / *tenant.p99);
  return cell;
}

Table tenant_table(const Report& report, std::size_t i) {
  const auto of_tenant = [i](auto get) {
    return [=](const PolicyReport& policy) { return std::invoke(get, policy.tenants[i]); };
  };
  std::vector<Column> columns = {
      figure_column("share", of_tenant(&TenantReport::share),
                    of_tenant(&TenantReport::share_margin), ratio),
      {"p50", of_tenant([](const TenantReport& tenant) { return time_or_dash(tenant.p50); })},
      {"p99", of_tenant(p99_cell), of_tenant([](const TenantReport& tenant) {
         return tenant.p99 ? std::optional(Micros(*tenant.p99).count()) : std::nullopt;
       }),
       [](double us) { return format_time(Micros(us)); }}};
  if (report.policies.front().tenants[i].target_met) {
    columns.push_back({"target", of_tenant([](const TenantReport& tenant) {
                         if (tenant.is_untested) return "untested";
                         return tenant.target_met == true ? "met" : "MISSED";
                       })});
  }
  if (std::ranges::any_of(report.policies, of_tenant(&TenantReport::lane_sms))) {
    columns.push_back({"lane", of_tenant([](const TenantReport& tenant) {
                         return tenant.lane_sms > 0 ? fmt::format("{} SMs", tenant.lane_sms) : "-";
                       })});
  }
  if (std::ranges::any_of(report.policies, of_tenant([](const TenantReport& tenant) {
                            return tenant.off_lane_share > 0;
                          }))) {
    columns.push_back({"left its lane", of_tenant([](const TenantReport& tenant) {
                         return with_margin(tenant.off_lane_share, {}, percent);
                       })});
  }
  return table_of(report, columns, "lr");
}

// Each policy completes its own mix of requests, and so has its own waste to reclaim. Returns the
// range of those, unless they are all about the same.
std::string describe_other_wastes(const Report& report) {
  std::vector<double> wastes;
  for (const PolicyReport& policy : report.policies) {
    if (policy.reclaimable_share) wastes.push_back(*policy.reclaimable_share);
  }
  const auto [least, most] = std::ranges::minmax(wastes);
  if (most - least < 0.02) return "";
  return fmt::format(
      ". That is for the requests that {} completed. For each policy's own, it is {} to {}, so "
      "compare policies by `saved`",
      report.subject().name, percent(least), percent(most));
}

}  // namespace

void add_policy_tables(Page& page, const Report& report) {
  page.add(policies_table(report));
  if (const std::optional<double> waste = report.subject().reclaimable_share) {
    page.add(fmt::format(
        "saved: GPU time, against running the requests in turn. reclaimed: the same saving, as a "
        "part of the {} that would be saved if only threads, block slots, registers and shared "
        "memory limited packing{}",
        percent(*waste), describe_other_wastes(report)));
  }
  const std::vector<TenantReport>& tenants = report.policies.front().tenants;
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    std::string heading = "Tenant " + printable(tenants[i].name, 40) + ", with ";
    heading += tenants[i].alone_p99 ? "a p99 of " + time_or_dash(tenants[i].alone_p99) + " alone"
                                    : "no p99 alone";
    if (tenants[i].target_met) heading += " and a target of " + time_or_dash(tenants[i].target);
    page.add_heading(heading);
    page.add(tenant_table(report, i));
  }
  const bool any_rough = std::ranges::any_of(report.policies, [](const PolicyReport& policy) {
    return std::ranges::any_of(policy.tenants, &TenantReport::p99_is_rough);
  });
  if (any_rough)
    page.add("~ rough: fewer than 1,000 requests. With fewer than 100, a target is untested");
}

}  // namespace infill
