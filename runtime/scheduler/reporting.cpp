// The members of `SchedulerCore` that report health, statistics and warnings.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/scheduler/all_schedulers.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {

Health SchedulerCore::health() {
  const ContextScope scope(context(), std::nothrow);
  const Lock lock = acquire_lock();
  return current_health();
}

Health SchedulerCore::current_health() {
  check_sticky_error();  // Work that infill never saw may have killed the context.
  process_completions();
  if (sticky_error_) return {Health::State::bad, message_of(sticky_error_)};
  for (const Record& tenant : tenants_) {
    if (const auto time = tenant ? stuck_for(*tenant) : std::nullopt) {
      return {Health::State::stuck, fmt::format("{}: a request has been running for {}",
                                                tenant->label, format_time(*time))};
    }
  }
  return {};
}

std::optional<Duration> SchedulerCore::stuck_for(const TenantRecord& tenant) const {
  const auto progress = dispatcher_.progress(tenant.id);
  if (!progress) return std::nullopt;
  const Duration time = device_.now() - progress->since;
  return time - 20 * progress->expected > options_.stuck_after ? std::optional(time) : std::nullopt;
}

TenantStats SchedulerCore::stats(const TenantRecord& tenant) {
  TenantHeap::sweep();
  const Lock lock = acquire_lock();
  dispatcher_.update_usage();
  return current_stats(tenant);
}

TenantStats SchedulerCore::current_stats(const TenantRecord& tenant) {
  TenantStats stats = tenant.stats;
  stats.memory = tenant.heap->account().usage();
  if (tenant.is_gone) return stats;
  const Dispatcher::Tally tally = dispatcher_.tally(tenant.id);
  stats.lane.priority = dispatcher_.lane(tenant.id).priority;
  stats.lane.segments = tally.segments;
  stats.lane.narrow_segments = tally.narrow;
  stats.lane.shrunk_segments = tally.shrunk;
  stats.held_time = tally.held;
  stats.gpu_time = dispatcher_.usage().charged(tenant.id);
  stats.stuck_for = stuck_for(tenant);
  return stats;
}

Snapshot SchedulerCore::snapshot() {
  TenantHeap::sweep();
  Snapshot snapshot{.gpu = options_.gpu,
                    .uuid = uuid_,
                    .model = valid_utf8(gpu().name),
                    .sms = gpu().sms,
                    .memory = heap_->ledger().capacity(),
                    .warnings = warnings()};
  const ContextScope scope(context(), std::nothrow);
  const Lock lock = acquire_lock();
  snapshot.health = current_health();
  dispatcher_.update_usage();
  const UsageMeter& usage = dispatcher_.usage();
  snapshot.uptime = usage.elapsed();
  snapshot.idle_time = usage.idle();
  snapshot.departed_time = usage.departed();
  snapshot.busy_time = usage.busy();
  snapshot.time_alone = time_alone_;
  snapshot.tenants.reserve(tenant_count_);
  for (const Record& tenant : tenants_) {
    if (tenant) snapshot.tenants.push_back(current_stats(*tenant));
  }
  return snapshot;
}

// A tenant counts as serving from its first accepted request on, since it may be idle between two
// requests.
bool SchedulerCore::others_are_serving(const TenantRecord& joining) {
  return std::ranges::any_of(listed_schedulers(), [&](const auto& scheduler) {
    const Lock lock = scheduler->acquire_lock();
    return std::ranges::any_of(scheduler->tenants_, [&](const Record& tenant) {
      return tenant && tenant.get() != &joining && tenant->stats.requests.accepted > 0;
    });
  });
}

RequestLog SchedulerCore::request_log() {
  const Lock lock = acquire_lock();
  return log_;
}

std::vector<std::string> SchedulerCore::warnings() {
  const std::scoped_lock lock(warnings_mutex_);
  return {warnings_.begin(), warnings_.end()};
}

void SchedulerCore::warn(std::string warning) {
  constexpr std::size_t kept = 64;
  warning = valid_utf8(warning);
  const std::scoped_lock lock(warnings_mutex_);
  std::erase(warnings_, warning);
  warnings_.push_back(std::move(warning));
  if (warnings_.size() > kept) warnings_.pop_front();
}

void SchedulerCore::report_lane_fallback(TenantRecord& tenant, std::string warning) {
  warn(warning);
  const Lock lock = acquire_lock();
  tenant.stats.lane.fallback_reason = std::move(warning);
}

}  // namespace infill
