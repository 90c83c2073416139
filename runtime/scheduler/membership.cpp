// The members of `SchedulerCore` through which tenants join and change.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/process/subprocess.hpp"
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

std::vector<TenantConfig> SchedulerCore::partition_sms(
    std::span<const TenantOptions> joining) const {
  std::vector<TenantConfig> configs;
  for (const TenantOptions& options : joining) {
    configs.push_back({.target = options.p99, .lane = {0, options.sms}});
  }
  std::vector<Applicant> applicants;
  for (const TenantConfig& config : configs) applicants.push_back({config});
  const std::vector<SmSpan> lanes = dispatcher_.plan_lanes(applicants);
  for (std::size_t i = 0; i < configs.size(); ++i) {
    configs[i].keeps_to_lane = configs[i].lane.count > 0 || dispatcher_.keeps_to_lanes();
    configs[i].lane = lanes[i];
  }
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
  auto green = open_lane(*tenant, partitioned.lane, options.sms > 0);
  tenant->green = green;
  tenant->config.lane = {partitioned.lane.first, green ? green->sms() : 0};
  tenant->config.keeps_to_lane = partitioned.keeps_to_lane;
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
