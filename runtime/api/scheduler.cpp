#include <infill/scheduler.hpp>

#include "runtime/api/range_lengths.hpp"
#include "runtime/graph/recutting.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

Scheduler::Scheduler(const SchedulerOptions& options) : core_(SchedulerCore::start(options)) {}

Scheduler::~Scheduler() { core_->release(); }

Tenant Scheduler::add_tenant(const TenantOptions& options) {
  return add_tenants({&options, 1}).front();
}

std::vector<Tenant> Scheduler::add_tenants(std::span<const TenantOptions> tenants) {
  std::vector<Tenant> added;
  added.reserve(tenants.size());
  try {
    for (const TenantOptions& options : tenants)
      added.push_back({core_, core_->add_tenant(options)});
  } catch (...) {
    for (Tenant& tenant : added) tenant.leave(Pending::cancel).wait();
    throw;
  }
  update_range_lengths(*core_);
  recut_all_graphs(*core_);
  return added;
}

Tenant Scheduler::tenant(std::string_view name) const { return {core_, core_->find_tenant(name)}; }

bool Scheduler::shutdown(Pending pending, Duration limit) {
  return !Fork::is_child() && core_->shutdown(pending, limit);
}

bool Scheduler::wind_down(Pending pending, Duration limit) {
  return core_->wind_down(pending, limit);
}

const GpuSpec& Scheduler::gpu() const noexcept { return core_->gpu(); }

Health Scheduler::health() const { return core_->health(); }

Snapshot Scheduler::snapshot() const {
  Fork::refuse_in_child();
  return core_->snapshot();
}

void Scheduler::write_timeline(const std::filesystem::path& path) const {
  core_->request_log().write_timeline(path);
}

std::vector<std::string> Scheduler::warnings() const {
  Fork::refuse_in_child();
  return core_->warnings();
}

}  // namespace infill
