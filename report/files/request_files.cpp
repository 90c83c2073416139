#include "report/files/request_files.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "report/files/csv_cell.hpp"

namespace infill {
namespace {

double in_us(Duration time) { return Micros(time).count(); }

}  // namespace

void add_requests(TimelineWriter& timeline, const Report& report) {
  for (const PolicyReport& policy : report.policies) {
    timeline.add_group(fmt::format("{} ({})", policy.name, report.source));
    for (const TenantReport& tenant : policy.tenants) {
      std::vector<TimelineWriter::Slice> slices;
      Duration previous{};  // A request that was launched early waits for the one before it.
      for (const TenantRun::Request& request : tenant.runs[0].requests) {
        slices.push_back({tenant.name, {std::max(request.started, previous), request.finished}});
        previous = request.finished;
      }
      timeline.add_track(tenant.name, std::move(slices));
    }
  }
}

void write_requests(OutputFile& csv, const Report& report) {
  // base/output/output_rule.cpp recognises an earlier table by the start of this header.
  csv.write("source,policy,seed,tenant,arrival_us,started_us,finished_us,latency_us\n");
  for (const PolicyReport& policy : report.policies) {
    for (const TenantReport& tenant : policy.tenants) {
      for (std::size_t seed = 0; seed < tenant.runs.size(); ++seed) {
        const std::string who = fmt::format("{},{},{},{}", report.source, policy.name,
                                            report.seed + seed, csv_cell(tenant.name));
        for (const auto& [index, arrival, started, finished] : tenant.runs[seed].requests) {
          csv.write(fmt::format("{},{:.3f},{:.3f},{:.3f},{:.3f}\n", who, in_us(arrival),
                                in_us(started), in_us(finished), in_us(finished - arrival)));
        }
        for (const Duration arrival : tenant.runs[seed].lost) {
          csv.write(fmt::format("{},{:.3f},,,\n", who, in_us(arrival)));
        }
      }
    }
  }
}

}  // namespace infill
