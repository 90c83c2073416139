// Writes the daemon's status in Prometheus's text exposition format, version 0.0.4.

#include <iterator>
#include <map>

#include <fmt/format.h>

#include "node/daemon/status.hpp"
#include "runtime/metrics/label.hpp"

namespace infill::node {
namespace {

using Value = std::optional<double>;

// dcgm-exporter gives a GPU these two labels, spelled in this way.
std::string labels_of(const std::optional<GpuName>& gpu) {
  return label("gpu", gpu && gpu->index ? std::to_string(*gpu->index) : "") + "," +
         label("UUID", gpu ? gpu->uuid : "");
}

Value seconds_of(std::optional<Duration> time) {
  return time ? Value(Seconds(*time).count()) : std::nullopt;
}

Value if_has_target(const TenantStatus& tenant, std::int64_t count) {
  return tenant.target ? Value(count) : std::nullopt;
}

}  // namespace

std::string to_prometheus(const Status& status) {
  std::string text;
  const auto out = std::back_inserter(text);
  const auto begin = [&](std::string_view name, std::string_view help) {
    fmt::format_to(out, "# HELP infill_run_{0} {1}\n# TYPE infill_run_{0} {2}\n", name, help,
                   name.ends_with("_total") ? "counter" : "gauge");
  };
  // An unknown value gets no series.
  const auto family = [&](std::string_view name, std::string_view help, auto value_of) {
    begin(name, help);
    for (const TenantStatus& tenant : status.tenants) {
      if (const Value value = value_of(tenant); value && tenant.gpu) {
        fmt::format_to(out, "infill_run_{}{{{},{},{}}} {}\n", name, labels_of(tenant.gpu),
                       label("tenant", tenant.name), label("group", tenant.group), *value);
      }
    }
  };
  family("launches_total", "Kernels, graphs and large copies.",
         [](auto& t) { return Value(t.counts.launches); });
  family("gpu_seconds_total", "Estimated GPU time of batch work, or time in GPU bursts.",
         [](auto& t) { return seconds_of(t.counts.worked); });
  family("held_seconds_total", "Time for which its processes were held for others.",
         [](auto& t) { return seconds_of(t.counts.held); });
  family("reclaimed_seconds_total",
         "Estimated GPU time of batch work beside a tenant with a target.",
         [](auto& t) { return seconds_of(t.reclaimed); });
  family("target_seconds", "Its p99 target.", [](auto& t) { return seconds_of(t.target); });
  family("burst_p99_seconds", "The p99 of its recent GPU bursts, without the server's own queue.",
         [](auto& t) { return seconds_of(t.p99); });
  family("bursts_total", "GPU bursts, which are not requests.",
         [](auto& t) { return if_has_target(t, t.counts.bursts); });
  family("late_bursts_total", "GPU bursts that took longer than its target.",
         [](auto& t) { return if_has_target(t, t.counts.late_bursts); });
  family("longest_launch_seconds",
         "Its longest kernel or graph, which a burst may have to wait for.",
         [](auto& t) { return seconds_of(t.longest_launch); });
  family("memory_used_bytes", "Memory charged to it.",
         [](auto& t) { return Value(t.memory.used); });
  family("memory_guaranteed_bytes", "Memory that no other tenant may take.",
         [](auto& t) { return Value(t.memory.guaranteed); });
  family("memory_limit_bytes", "The most that it may have.",
         [](auto& t) { return Value(t.memory.limit); });
  family("memory_refusals_total", "Allocations that its quota refused.",
         [](auto& t) { return Value(t.counts.refusals); });

  begin("unmanaged_processes", "GPU processes that the daemon does not manage.");
  std::map<std::string, int> outsiders;
  for (const TenantStatus& tenant : status.tenants) {
    if (tenant.gpu && tenant.gpu->index) outsiders.try_emplace(labels_of(tenant.gpu));
  }
  for (const Outsider& process : status.unmanaged) ++outsiders[labels_of(process.gpu)];
  for (const auto& [labels, count] : outsiders)
    fmt::format_to(out, "infill_run_unmanaged_processes{{{}}} {}\n", labels, count);
  return text;
}

}  // namespace infill::node
