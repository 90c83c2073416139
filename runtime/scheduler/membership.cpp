// The members of `SchedulerCore` through which tenants join and leave.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/process/subprocess.hpp"
#include "base/text.hpp"
#include "runtime/config/tenant_rules.hpp"
#include "runtime/scheduler/all_schedulers.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

std::vector<TenantConfig> SchedulerCore::partition_sms(
    std::span<const TenantOptions> joining) const {
  std::vector<TenantConfig> configs;
  for (const TenantOptions& options : joining) {
    configs.push_back({.target = options.p99, .lane = {0, options.sms}});
  }
  dispatcher_.partition_sms(configs);
  // Green contexts can hang some cards. The policy may therefore add a lane that no tenant asked
  // for only with a lane proof, or with `GreenLanes::all`.
  const bool is_proved = options_.green_lanes == GreenLanes::all ||
                         (options_.green_lanes == GreenLanes::proved && proof_ && proof_->kernels);
  for (TenantConfig& partitioned : configs) {
    if (!partitioned.keeps_to_lane && !is_proved) partitioned.lane = {};
  }
  return configs;
}

SchedulerCore::Record SchedulerCore::add_tenant(const TenantOptions& options,
                                                const TenantConfig& partitioned) {
  with_context(tenant_label(options.name), [&] { validate(options); });
  const std::optional<Profile>& profile = options.profile;
  const ContextScope scope(context());
  const auto tenant = std::make_shared<TenantRecord>();
  tenant->queue = options.queue;
  tenant->when_full = options.when_full;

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
  // catalog warn.
  tenant->catalog = with_context(tenant->label, [&] {
    return std::make_unique<WorkCatalog>(gpu(), profile, libraries_may_narrow() && options.sms > 0,
                                         [this, label = tenant->label](const std::string& warning) {
                                           warn(label + ": " + warning);
                                         });
  });
  if (profile && profile->control && profile->control->default_stream > 0) {
    tenant->escaped_share = profile->control->default_stream;
    warn(fmt::format(
        "{}: in its profile, {:.0f}% of the kernel time escapes to the default stream, where the "
        "packer cannot control it. Launch it on the stream that a closure is given",
        tenant->label, 100 * tenant->escaped_share));
  }
  tenant->heap =
      std::make_shared<TenantHeap>(heap_, tenant->label, options.memory, memory_limit_of(options));
  tenant->stats = {.name = *tenant->name,
                   .group = options.group ? options.group->name : "",
                   .target = options.p99,
                   .lane = {.sms_asked = options.sms}};
  // Opening a lane can take milliseconds, so the lock is not held.
  auto green = open_lane(*tenant, partitioned.lane, options.sms > 0);
  tenant->green = green;
  tenant->config.lane = {partitioned.lane.first, green ? green->sms() : 0};
  tenant->config.keeps_to_lane = partitioned.keeps_to_lane;
  tenant->stats.lane.sms_granted = tenant->config.lane.count;
  auto cuda_tenant =
      std::make_unique<CudaTenant>(context().get(), gpu(), tenant->worker, std::move(green));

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

  const auto streams =
      std::ssize(tenants_) - std::ranges::count(tenants_, nullptr) +
      std::ranges::count_if(tenants_, [](auto& t) { return t && t->config.lane.count > 0; });
  if (streams > driver().connections) {
    warn(fmt::format(
        "the tenants have more streams than the {} connections to the device, so some wait for "
        "each other. Set CUDA_DEVICE_MAX_CONNECTIONS=32 before CUDA starts, or use fewer tenants",
        driver().connections));
  }
  return tenant;
}

// Returns the name in the options, or a new one if that is empty. Throws if the name is in use.
std::string SchedulerCore::choose_name(const TenantOptions& options) {
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(tenants_, [&](const Record& t) { return t && *t->name == name; });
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
  for (const Record& other : tenants_) {
    if (!other || other->stats.group != options.group->name) continue;
    if (other->config.group_weight != config.group_weight) {
      throw InputError(fmt::format("{}: its group \"{}\" has weight {}, not {}. Give them the same",
                                   tenant_label(options.name), printable(options.group->name),
                                   other->config.group_weight, config.group_weight));
    }
    config.group = other->config.group;
  }
  return config;
}

std::shared_ptr<const GreenContext> SchedulerCore::open_lane(TenantRecord& tenant, SmSpan lane,
                                                             bool is_own) {
  const int sms = lane.count;
  if (sms == 0) return nullptr;
  const auto fall_back = [&](std::string_view cause) {
    report_lane_fallback(
        tenant, fmt::format("{}: it has no lane of {} SMs, and runs on priority streams: {}",
                            tenant.label, sms, cause));
    return nullptr;
  };
  const bool needs_proof = options_.green_lanes == GreenLanes::proved;
  if (options_.green_lanes == GreenLanes::off) return fall_back("green lanes are turned off");
  if (needs_proof && proof_ && !proof_->kernels) {
    return fall_back("`infill doctor` saw green contexts fail on this card");
  }
  std::shared_ptr<const GreenContext> green;
  try {
    green = is_own ? sm_groups_.take(sms) : sm_groups_.share(lane);
  } catch (const CudaError& error) {
    return fall_back(error.what());
  }
  if (!green) return fall_back("other tenants' lanes have all the SMs");
  if (const std::string percentage = current_environment()["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"];
      !percentage.empty()) {
    warn(
        fmt::format("{}: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE is {}, so under MPS its lane of {} SMs "
                    "may run on more, and overlap other lanes. Unset it to keep lanes apart",
                    tenant.label, printable(percentage, 20), green->sms()));
  }
  if (green->sms() < sms) {
    warn(
        fmt::format("{}: it asked for {} SMs and was granted {}", tenant.label, sms, green->sms()));
  }
  return green;
}

SchedulerCore::Record SchedulerCore::find_tenant(std::string_view name) {
  const Lock lock = acquire_lock();
  std::vector<std::string_view> names;
  for (const Record& tenant : tenants_) {
    if (!tenant) continue;
    if (*tenant->name == name) return tenant;
    names.emplace_back(*tenant->name);
  }
  throw InputError(unknown_name("tenant", name, names));
}

Ticket SchedulerCore::leave(TenantRecord& tenant, Pending pending) {
  const ContextScope scope(context(), std::nothrow);
  const Lock lock = acquire_lock();
  if (!tenant.is_gone) begin_leaving(tenant, pending);
  process_completions();
  return tenant.departure->ticket();
}

// Refuses the tenant's new requests. The tenant departs once its unfinished requests have ended.
void SchedulerCore::begin_leaving(TenantRecord& tenant, Pending pending) {
  if (!tenant.departure) {
    tenant.departure = TicketState::make(weak_from_this());
    tenant.departure->tenant = tenant.id;
    tenant.has_room.notify_all();
  }
  if (tenant.unfinished == 0) return depart(tenant);
  if (pending == Pending::drain) return;
  const CancelledError error(tenant.label + ": it left before the request started");
  dispatcher_.cancel_all(tenant.id, std::make_exception_ptr(error), completions_);
}

// Removes a tenant that has no unfinished requests. The cleanup worker then frees the tenant's
// resources, and ends the ticket of its departure.
void SchedulerCore::depart(TenantRecord& tenant) {
  tenant.stats = current_stats(tenant);
  tenant.is_gone = true;
  dispatcher_.remove_tenant(tenant.id);
  --tenant_count_;
  wake_.notify_one();
  cleanup_worker_.post(
      [this, record = std::move(tenants_[tenant.id]),
       cuda_tenant = std::shared_ptr(device_.exchange(tenant.id, nullptr))]() mutable {
        record->worker.stop();
        const ContextScope scope(context(), std::nothrow);
        cuda_tenant.reset();
        record->capture_stream.close();
        record->heap->account().give_up_guarantee();
        const std::shared_ptr<TicketState> departure = record->departure;
        record.reset();
        const auto now = std::chrono::steady_clock::now();
        departure->end({now, now, now}, nullptr);
      });
}

}  // namespace infill
