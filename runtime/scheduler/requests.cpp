// A request's way in and out.

#include <fmt/format.h>

#include "runtime/scheduler/scheduler_core.hpp"
#include "runtime/scheduler/submit_attempt.hpp"

namespace infill {
namespace {

// Returns the request's time alone.
Duration count_completed(TenantRecord& tenant, const CudaWork& work, const RequestTimes& times) {
  TenantStats& stats = tenant.stats;
  ++stats.requests.completed;
  stats.queue_latency.add(times.started - times.submitted);
  stats.run_latency.add(times.finished - times.started);
  stats.latency.add(times.finished - times.submitted);
  if (stats.target && times.finished - times.submitted > *stats.target) ++stats.missed_targets;

  work.revise();
  const Duration alone = work.time_alone(tenant.unclaimed_time);
  stats.time_alone += alone;
  if (!work.is_closure) {
    const Demand whole = peak_demand(work.steps);
    const double cut =
        whole.duration > Duration{} ? Seconds(controlled_time(work.steps)) / whole.duration : 1;
    stats.controlled_time += alone * cut * (1 - tenant.escaped_share);
  }
  return alone;
}

}  // namespace

Ticket SchedulerCore::submit(TenantRecord& tenant, CudaWork::Pointer work) {
  work->ticket = TicketState::make(weak_from_this());
  work->ticket->tenant = tenant.id;
  work->ticket->set_owner(tenant.name);
  // Our own work is always waited for, and must not run after its caller has given up.
  if (work->is_ours) work->ticket->refuse_deadlocking_wait();
  Ticket ticket = work->ticket->ticket();

  Lock lock = acquire_lock();
  try {
    work->is_ours ? check_open(&tenant) : wait_for_room(tenant, lock);
  } catch (const NoRoomYet&) {
    throw;
  } catch (const Error&) {
    if (!tenant.departure && !work->is_ours) {
      ++tenant.stats.requests.refused;
      if (tenant.stats.target) ++tenant.stats.missed_targets;
    }
    throw;
  }
  work->ticket->sequence = dispatcher_.submit(tenant.id, *work);
  if (!work->is_ours) ++tenant.stats.requests.accepted;
  std::ignore = work.release();  // `process_completions` takes it back.
  ++tenant.unfinished;
  dispatcher_.dispatch();  // Here, to spare the request a hand-off between threads.
  lock.unlock();
  wake_.notify_one();
  return ticket;
}

void SchedulerCore::check_open(const TenantRecord* tenant) const {
  if (is_closed_) throw ClosedError("the scheduler has shut down");
  if (tenant != nullptr && tenant->departure) throw ClosedError(tenant->label + ": it has left");
  if (sticky_error_) std::rethrow_exception(sticky_error_);
}

void SchedulerCore::wait_for_room(TenantRecord& tenant, Lock& lock) {
  for (check_open(&tenant); tenant.unfinished >= tenant.queue; check_open(&tenant)) {
    const bool refuses = tenant.when_full == WhenFull::refuse;
    if (refuses || Worker::is_inside()) {
      throw QueueFullError(
          fmt::format("{}: its queue of {} requests is full{}. Submit later, or lengthen the queue",
                      tenant.label, tenant.queue,
                      refuses ? "" : ", and a closure or a callback may not wait for room"));
    }
    if (const std::optional<Duration> limit = SubmitAttempt::limit()) {
      tenant.has_room.wait_until(lock, deadline_after(*limit));
      throw NoRoomYet();
    }
    // The wait is timed because an attempt may take the notice of room, and never come back.
    tenant.has_room.wait_for(lock, std::chrono::milliseconds(100));
  }
}

bool SchedulerCore::cancel(const TicketState& ticket) {
  if (ticket.done()) return false;
  const auto error = std::make_exception_ptr(CancelledError("the request was cancelled"));
  const ContextScope scope(context(), std::nothrow);
  const Lock lock = acquire_lock();
  // Sequences are never reused, so it does no harm if the id is another tenant's by now.
  if (!dispatcher_.cancel(ticket.tenant, ticket.sequence, error, completions_)) return false;
  process_completions();
  return true;
}

bool SchedulerCore::post_callback(const void* owner, std::function<void()>&& task) {
  return callbacks_.post(owner, std::move(task));
}

// Launches what can go, and then ends the requests in `completions_`.
void SchedulerCore::process_completions() {
  // First, so that health is already bad for whoever sees the error.
  if (std::ranges::any_of(completions_, [](auto& done) { return done.error && done.started; })) {
    check_sticky_error();
  }
  dispatcher_.dispatch();

  for (const Dispatcher::Completion& completion : completions_) {
    TenantRecord& tenant = *tenants_[completion.tenant];
    end_ticket(tenant, completion);
    CudaWork::Pointer work(const_cast<CudaWork*>(static_cast<const CudaWork*>(completion.work)));
    if (work->holds_user_objects()) {
      // They may block or submit as they are destroyed, so not here, under the lock.
      tenant.worker.post([this, ended = work.release()] {
        const ContextScope scope(context(), std::nothrow);
        CudaWork::Recycle()(ended);
      });
    }
    tenant.has_room.notify_one();
    if (--tenant.unfinished == 0 && tenant.departure) depart(tenant);
  }
  completions_.clear();
}

void SchedulerCore::end_ticket(TenantRecord& tenant, const Dispatcher::Completion& completion) {
  const auto& work = static_cast<const CudaWork&>(*completion.work);
  if (work.ticket->done()) return;  // It was abandoned.
  using Point = std::chrono::steady_clock::time_point;
  const RequestTimes times{Point(completion.submitted),
                           Point(completion.started.value_or(completion.finished)),
                           Point(completion.finished)};
  if (work.is_ours) return work.ticket->end(times, completion.error);
  TenantStats& stats = tenant.stats;
  const char* outcome = "request";
  if (!completion.error) {
    time_alone_ += count_completed(tenant, work, times);
  } else if (!completion.started && completion.error != sticky_error_) {
    outcome = "cancelled";
    ++stats.requests.cancelled;
  } else {
    outcome = "failed";
    ++stats.requests.failed;
    if (stats.target) ++stats.missed_targets;
  }
  log_.add({tenant.name, outcome, completion.submitted, completion.started, completion.finished});
  work.ticket->end(times, completion.error);
}

// If the context has died, fails all that waits. What is in flight fails as it is polled.
void SchedulerCore::check_sticky_error() {
  if (sticky_error_) return;
  const std::optional<CudaError> error = device_.probe();
  if (!error) return;
  sticky_error_ = std::make_exception_ptr(*error);
  for (const Record& tenant : tenants_) {
    if (!tenant) continue;
    dispatcher_.abort(tenant->id, sticky_error_, completions_);
    tenant->has_room.notify_all();
  }
}

}  // namespace infill
