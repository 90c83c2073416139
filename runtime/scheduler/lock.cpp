// The scheduler's lock, and the launches that are made between two holds of it.

#include "runtime/scheduler/scheduler_core.hpp"
#include "runtime/threads/spinning.hpp"

namespace infill {

SchedulerCore::Lock SchedulerCore::acquire_lock() {
  Fork::refuse_in_child();
  return Lock(*this);
}

SchedulerCore::Lock::Lock(SchedulerCore& core, std::try_to_lock_t /*tag*/) : core_(core) {
  if (lock_.try_lock()) since_ = core_.device_.now();
}

// Spins briefly before it sleeps. The lock is held for microseconds, and a thread that slept for it
// would wake much later.
void SchedulerCore::Lock::lock() {
  if (!lock_.try_lock()) {
    core_.lock_waiters_.fetch_add(1, std::memory_order_relaxed);
    auto now = std::chrono::steady_clock::now();
    for (int tries = 0; tries < 16 && spinning.is_worthwhile(now) && !lock_.try_lock(); ++tries)
      now = spinning.yield(now);
    if (!lock_) lock_.lock();
    core_.lock_waiters_.fetch_sub(1, std::memory_order_relaxed);
  }
  since_ = core_.device_.now();
}

void SchedulerCore::Lock::unlock_briefly() noexcept {
  core_.lock_holds_.add(core_.device_.now() - since_);
  lock_.unlock();
}

void SchedulerCore::Lock::unlock() {
  const bool leaves_launches = core_.device_.can_claim();
  // The polling thread must not stand back during a burst of submits that leave it work.
  if (leaves_launches) core_.burst_ends_at_.store({}, std::memory_order_relaxed);
  const bool wakes_poller = core_.wakes_at_ > Duration{} &&
                            (leaves_launches || core_.dispatcher_.retry_at() < core_.wakes_at_);
  if (wakes_poller) core_.wakes_at_ = {};
  const bool wakes_standby = core_.needs_stand_in() && !std::exchange(core_.is_standing_in_, true);
  unlock_briefly();
  if (wakes_poller) core_.wake_.notify_one();
  if (wakes_standby) core_.standby_worker_.post([&core = core_] { core.stand_in(); });
}

void SchedulerCore::Lock::give_way() {
  unlock();
  constexpr int most_turns = 4;
  for (int turn = 0; turn < most_turns; ++turn) {
    if (core_.lock_waiters_.load(std::memory_order_relaxed) == 0) break;
    const auto now = std::chrono::steady_clock::now();
    if (spinning.is_worthwhile(now)) spinning.yield(now);
  }
  lock();
}

std::cv_status SchedulerCore::Lock::wait_until(std::condition_variable& condition,
                                               std::chrono::steady_clock::time_point deadline) {
  core_.lock_holds_.add(core_.device_.now() - since_);
  const std::cv_status status = condition.wait_until(lock_, deadline);
  since_ = core_.device_.now();
  return status;
}

void SchedulerCore::launch_booked(Lock& lock, Launcher launcher) {
  // Other threads may book more meanwhile. The limit lets this one get back to its own work.
  for (std::size_t left = device_.unissued(); left > 0; --left) {
    CudaTenant* tenant = device_.claim([&](TenantId id) { return is_urgent(*tenants_[id]); });
    const bool is_batch = tenant == nullptr;
    if (is_batch && launcher != Launcher::urgent_only)
      tenant = device_.claim([](TenantId) { return true; });
    if (tenant == nullptr) return;

    const bool takes_poller_away = is_batch && launcher == Launcher::poller;
    if (takes_poller_away) poller_is_launching_ = true;
    // An urgent launch must not wait while other threads are woken.
    is_batch ? lock.unlock() : lock.unlock_briefly();
    // The tenant cannot depart meanwhile, because its claimed segment counts as in flight.
    tenant->issue();
    lock.lock();
    if (takes_poller_away) poller_is_launching_ = false;
    device_.settle(*tenant);
  }
}

// Keeps `urgent_tenants_` up to date. Call this when the tenant has gained or lost a request.
void SchedulerCore::note_urgent_work(TenantRecord& tenant) noexcept {
  const bool has_urgent_work = tenant.unfinished > 0 && is_urgent(tenant);
  if (std::exchange(tenant.has_urgent_work, has_urgent_work)) --urgent_tenants_;
  if (has_urgent_work) ++urgent_tenants_;
}

}  // namespace infill
