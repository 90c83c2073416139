#include "node/daemon/status.hpp"

namespace infill::node {
namespace {

Json gpu_keys(const std::optional<GpuName>& gpu) {
  return {{"gpu", gpu ? or_null(gpu->index) : Json()}, {"uuid", gpu ? Json(gpu->uuid) : Json()}};
}

Json encode_tenant(const TenantStatus& tenant) {
  const Counts& counts = tenant.counts;
  Json entry = {{"name", tenant.name},
                {"pids", tenant.pids},
                {"user", tenant.user},
                {"group", tenant.group.empty() ? Json() : Json(tenant.group)},
                {"weight", tenant.weight},
                {"target_us", micros(tenant.target)},
                {"launches", counts.launches},
                {"share", or_null(tenant.share)},
                {"held_s", Seconds(counts.held).count()},
                {"reclaimed_s", Seconds(tenant.reclaimed).count()},
                {"p99_us", micros(tenant.p99)},
                {"bursts", tenant.target ? Json(counts.bursts) : Json()},
                {"late_bursts", tenant.target ? Json(counts.late_bursts) : Json()},
                {"longest_launch_us", micros(tenant.longest_launch)},
                {"gated", !tenant.target && !tenant.is_exempt},
                {"memory",
                 {{"used", tenant.memory.used},
                  {"guaranteed", tenant.memory.guaranteed},
                  {"limit", or_null(tenant.memory.limit)},
                  {"refused", counts.refusals}}}};
  entry.update(gpu_keys(tenant.gpu));
  return entry;
}

}  // namespace

Counts& Counts::operator+=(const Counts& more) noexcept {
  launches += more.launches;
  worked += more.worked;
  held += more.held;
  bursts += more.bursts;
  late_bursts += more.late_bursts;
  refusals += more.refusals;
  return *this;
}

Json encode(const Status& status) {
  Json tenants = Json::array();
  for (const TenantStatus& tenant : status.tenants) tenants.push_back(encode_tenant(tenant));
  Json unmanaged = Json::array();
  for (const Outsider& process : status.unmanaged) {
    unmanaged.push_back({{"pid", process.pid},
                         {"command", or_null(process.command)},
                         {"memory", or_null(process.memory)},
                         {"bypassed_tenant", or_null(process.tenant)}});
    unmanaged.back().update(gpu_keys(process.gpu));
  }
  Json source;
  if (status.is_test_driver)
    source = *status.is_test_driver ? "test-driver" : to_string(Source::measured);
  return {{"warnings", status.warnings},
          {"source", source},
          {"latency_of", "GPU bursts, which leave out the server's own queue"},
          {"daemon_pid", status.daemon},
          {"tenants", tenants},
          {"unmanaged", unmanaged}};
}

}  // namespace infill::node
