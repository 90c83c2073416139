// The members of `Dispatcher` that end requests early: by cancelling, expiry and eviction.

#include <ranges>

#include <infill/error.hpp>

#include "runtime/dispatch/dispatcher.hpp"

namespace infill {

bool Dispatcher::cancel(TenantId id, std::uint64_t sequence, const std::exception_ptr& error,
                        Completions& completions, Stop stop) {
  Queue& queue = queues_[id];
  const auto indices = std::views::iota(queue.next, queue.requests.size());
  const auto found = std::ranges::partition_point(
      indices, [&](std::size_t i) { return queue.requests[i].sequence < sequence; });
  if (found == indices.end()) return false;
  Request& request = queue.requests[*found];
  // A hole is the place of a request that has already ended.
  if (request.sequence != sequence || request.is_hole() || queue.is_evicted) return false;
  const Work& work = *request.outcome.work;
  if (request.outcome.started && !work.may_stop) return false;
  request.outcome.error = error;
  request.outcome.stop = stop;
  request.launched = work.steps.size();  // This leaves no step for the policy to launch.
  if (request.in_flight == 0) end_request(id, *found, completions);
  refresh(id);
  return true;
}

void Dispatcher::drop_unstarted(TenantId id, const std::exception_ptr& error,
                                Completions& completions) {
  Ring<Request>& requests = queues_[id].requests;
  while (!requests.empty() && !requests.back().outcome.started) {
    requests.back().outcome.error = error;
    end_request(id, requests.size() - 1, completions);
  }
  refresh(id);
}

void Dispatcher::cancel_all(TenantId id, const std::exception_ptr& error,
                            Completions& completions) {
  const std::size_t earlier = completions.size();
  drop_unstarted(id, error, completions);
  for (Completion& dropped : std::span(completions).subspan(earlier))
    dropped.stop = Stop::cancelled;
  // Only the last of the remaining requests can be partly launched.
  const Ring<Request>& requests = queues_[id].requests;
  if (!requests.empty()) cancel(id, requests.back().sequence, error, completions);
}

void Dispatcher::abort(TenantId id, const std::exception_ptr& error, Completions& completions) {
  drop_unstarted(id, error, completions);
  Queue& queue = queues_[id];
  if (queue.next == queue.requests.size() || queue.is_evicted) return;
  Request& request = queue.requests[queue.next];
  request.outcome.error = error;
  request.launched = request.outcome.work->steps.size();
  if (request.in_flight == 0) end_request(id, queue.next, completions);
  refresh(id);
}

void Dispatcher::evict(TenantId id, const std::exception_ptr& error, Completions& completions) {
  abort(id, error, completions);
  const Duration now = device_.now();
  usage_.advance(now);
  usage_.stop(id);
  usage_.remove_tenant(id);
  // The policy sees what it would if the work had ended and the tenant had then left: first an idle
  // tenant, and then none.
  for (std::size_t i = 0; i < queues_[id].segments.size(); ++i) policy_->finished(id, now);
  views_[id] = {.config = views_[id].config, .present = true};
  policy_->update(views_, id);
  views_[id] = {};
  queues_[id].is_evicted = true;
  reassign_lanes();
  changed_ = true;
}

void Dispatcher::expire(Completions& completions) {
  const Duration now = device_.now();
  if (now < next_expiry_) return;
  next_expiry_ = Duration::max();
  for (TenantId id = 0; id < queues_.size(); ++id) {
    Queue& queue = queues_[id];
    if (queue.next_expiry <= now) {
      queue.next_expiry = Duration::max();
      overdue_.clear();
      for (std::size_t i = queue.next; i < queue.requests.size(); ++i) {
        const Request& request = queue.requests[i];
        if (request.is_hole()) continue;
        if (request.expires_at <= now) {
          overdue_.push_back(request.sequence);
        } else {
          queue.next_expiry = std::min(queue.next_expiry, request.expires_at);
        }
      }
      // Cancelling moves requests within the queue, so it is a step of its own.
      for (const std::uint64_t sequence : overdue_) {
        const ExpiredError error("the request expired before it could be finished");
        cancel(id, sequence, std::make_exception_ptr(error), completions, Stop::expired);
      }
    }
    next_expiry_ = std::min(next_expiry_, queue.next_expiry);
  }
}

// Launched work cannot be taken back, so a request that can expire is kept on the host for as long
// as possible. Cuts `view.pending`, the steps that the policy is offered, down to those that may go
// next, and returns whether they may go now.
bool Dispatcher::keep_expirable(TenantView& view, const Request& request) const {
  const bool may_stop = request.outcome.work->may_stop;
  if (request.outcome.started && !may_stop) return true;
  const Duration time_left = request.expires_at - device_.now();
  if (time_left <= Duration{}) return false;
  if (!request.outcome.started && view.in_flight > 0) return false;
  // Launching piece by piece costs time, so it is done only if the request could well run late.
  const bool is_safe = std::ranges::all_of(view.pending, &Demand::known) &&
                       2 * std::max(request.left, total_time(view.pending)) < time_left;
  if (!may_stop || is_safe) return true;
  view.pending = view.pending.first(1);
  view.pending_time = total_time(view.pending);
  return view.in_flight < 2;  // One piece runs, and one waits behind it so that no gap opens.
}

}  // namespace infill
