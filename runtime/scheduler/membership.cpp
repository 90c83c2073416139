// The members of `SchedulerCore` through which tenants join and change.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/config/tenant_rules.hpp"
#include "runtime/scheduler/all_schedulers.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {
namespace {

std::string terms_of(const TenantConfig& config) {
  return fmt::format("{} and a weight of {}",
                     config.target ? "a p99 target of " + format_time(*config.target) : "no target",
                     config.weight);
}

}  // namespace

SchedulerCore::Record SchedulerCore::add_tenant(const TenantOptions& options) {
  with_context(tenant_label(options.name), [&] { validate(options); });
  const std::optional<Profile>& profile = options.profile;
  const ContextScope scope(context());
  const auto tenant = std::make_shared<TenantRecord>();
  tenant->queue = options.queue;
  tenant->when_full = options.when_full;
  tenant->expire_after = options.expire_after;
  tenant->waits_for_default_stream = options.wait_for_default_stream;

  list_scheduler(weak_from_this());
  const std::scoped_lock one_at_a_time(join_mutex_);
  {
    const Lock lock = acquire_lock();
    check_open(nullptr);
    tenant->name = std::make_shared<std::string>(choose_name(options));
    tenant->label = tenant_label(*tenant->name);
    tenant->config = config_of(options);
  }
  // Capturing `this` is safe: only this scheduler's threads, and calls on its tenants, make the
  // catalog and the streams warn.
  const auto warn_of_tenant = [this, label = tenant->label](const std::string& warning) {
    warn(label + ": " + warning);
  };
  tenant->catalog = with_context(tenant->label, [&] {
    return std::make_unique<WorkCatalog>(gpu(), profile, libraries_may_narrow() && options.sms > 0,
                                         warn_of_tenant);
  });
  if (profile && profile->control && profile->control->default_stream > 0) {
    tenant->escaped_share = profile->control->default_stream;
    warn(fmt::format(
        "{}: in its profile, {:.0f}% of the kernel time escapes to the default stream, where the "
        "packer cannot control it. Launch it on the stream that a closure is given",
        tenant->label, 100 * tenant->escaped_share));
  }
  tenant->heap = std::make_shared<TenantHeap>(heap_, tenant->label, memory_limit_of(options));
  if (options.memory > 0) tenant->heap->guarantee(options.memory);
  tenant->stats = {.name = *tenant->name,
                   .group = options.group ? options.group->name : "",
                   .target = options.p99,
                   .lane = {.sms_asked = options.sms}};
  // Opening a lane can take milliseconds, so the lock is not held.
  auto green = open_lane(*tenant, {0, options.sms}, true);
  tenant->green = green;
  tenant->has_own_lane = options.sms > 0;
  tenant->config.lane = {0, green ? green->sms() : 0};
  tenant->config.keeps_to_lane = options.sms > 0 || dispatcher_.keeps_to_lanes();
  tenant->stats.lane.sms_granted = tenant->config.lane.count;
  auto cuda_tenant = std::make_unique<CudaTenant>(
      *tenant->heap, gpu(), tenant->worker, std::move(green), warn_of_tenant, options_.take_error);

  const Lock lock = acquire_lock();
  check_open(nullptr);
  tenant->id = dispatcher_.free_id();
  tenants_.resize(std::max(tenants_.size(), tenant->id + 1));
  device_.exchange(tenant->id, std::move(cuda_tenant));
  try {
    dispatcher_.add_tenant(tenant->config);
  } catch (...) {
    cuda_tenant =
        // Take the CUDA state back, so that it is destroyed after the lock has been released.
        device_.exchange(tenant->id, nullptr);
    throw;
  }
  tenants_[tenant->id] = tenant;
  ++tenant_count_;
  messages_.add(LogLevel::info,
                tenant->label + ": it has joined, with " + terms_of(tenant->config));

  check_connections();
  return tenant;
}

// Returns the name in the options, or a new one if that is empty. Throws if the name is in use.
std::string SchedulerCore::choose_name(const TenantOptions& options) {
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(members(), [&](const Record& t) { return *t->name == name; });
  };
  if (is_taken(options.name)) {
    throw InputError(tenant_label(options.name) +
                     ": another tenant has that name. Rename one, or wait for the other to leave");
  }
  std::string name = options.name;
  while (name.empty() || is_taken(name)) name = fmt::format("tenant-{}", ++unnamed_);
  return name;
}

// Returns the tenant's configuration for the packer. Tenants that name the same group get one group
// id, and must agree on the group's weight.
TenantConfig SchedulerCore::config_of(const TenantOptions& options) {
  TenantConfig config{.target = options.p99, .weight = options.weight};
  if (!options.group) return config;
  config.group = ++groups_;
  config.group_weight = options.group->weight;
  for (const Record& other : members()) {
    if (other->stats.group != options.group->name) continue;
    if (other->config.group_weight != config.group_weight) {
      throw InputError(fmt::format("{}: its group \"{}\" has weight {}, not {}. Give them the same",
                                   tenant_label(options.name), printable(options.group->name),
                                   other->config.group_weight, config.group_weight));
    }
    config.group = other->config.group;
  }
  return config;
}

SchedulerCore::Record SchedulerCore::find_tenant(std::string_view name) {
  const Lock lock = acquire_lock();
  std::vector<std::string_view> names;
  for (const Record& tenant : members()) {
    if (*tenant->name == name) return tenant;
    names.emplace_back(*tenant->name);
  }
  throw InputError(unknown_name("tenant", name, names));
}

std::vector<SchedulerCore::Record> SchedulerCore::all_tenants() {
  const Lock lock = acquire_lock();
  auto present = members();
  return {present.begin(), present.end()};
}

void SchedulerCore::set_p99(TenantRecord& tenant, std::optional<Duration> p99) {
  const ContextScope scope(context());
  const Lock lock = acquire_lock();
  change_terms(tenant, p99, tenant.config.weight);
}

void SchedulerCore::set_weight(TenantRecord& tenant, double weight) {
  const ContextScope scope(context());
  const Lock lock = acquire_lock();
  change_terms(tenant, tenant.config.target, weight);
}

void SchedulerCore::change_terms(TenantRecord& tenant, std::optional<Duration> p99, double weight) {
  with_context(tenant.label, [&] { validate(TenantOptions{.p99 = p99, .weight = weight}); });
  check_open(&tenant);
  tenant.stats.target = tenant.config.target = p99;
  tenant.config.weight = weight;
  dispatcher_.change_tenant(tenant.id, p99, weight);
  dispatcher_.dispatch();
  messages_.add(LogLevel::info, tenant.label + ": it now has " + terms_of(tenant.config));
}

Stream SchedulerCore::keep_stream(TenantRecord& tenant) {
  const ContextScope scope(context());
  const Lock lock = acquire_lock();
  check_open(&tenant);
  // This is the lane that the dispatcher chooses for a closure.
  const bool narrow = tenant.catalog->closures_may_narrow() && tenant.config.lane.count > 0 &&
                      !dispatcher_.lane(tenant.id).shared;
  auto [stream, owner] = device_.tenant(tenant.id).keep_stream(narrow);
  // A stream that all tenants share needs no loan, since it lasts as long as this object.
  if (!tenant.stream_loan && !dispatcher_.lane(tenant.id).shared)
    tenant.stream_loan = lend_stream(stream, std::move(owner), tenant.heap);
  return stream;
}

}  // namespace infill
