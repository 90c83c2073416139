#include <infill/tenant.hpp>

#include "base/errors.hpp"
#include "runtime/api/range_lengths.hpp"
#include "runtime/graph/recutting.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {
namespace {

// Checks a request and turns it into work for the dispatcher. An error's message names the tenant.
template <class... Parts>
CudaWork::Pointer describe(TenantRecord& tenant, Parts&&... parts) {
  return with_context(tenant.label,
                      [&] { return tenant.catalog->describe(std::forward<Parts>(parts)...); });
}

// Returns `departure`. Once that has ended, the tenant's target no longer splits others' kernels.
Ticket update_ranges_after(Ticket departure, const std::shared_ptr<SchedulerCore>& core) {
  departure.then([weak = std::weak_ptr(core)](const Ticket&) {
    if (const auto scheduler = weak.lock()) update_range_lengths(*scheduler);
  });
  return departure;
}

}  // namespace

Ticket Tenant::submit(std::span<const KernelLaunch> kernels, const RequestOptions& options) {
  const ContextScope scope(core_->context());
  return core_->submit(*record_, describe(*record_, kernels), options);
}

Ticket Tenant::submit(std::span<const RequestStep> steps, const RequestOptions& options) {
  const ContextScope scope(core_->context());
  return core_->submit(*record_, describe(*record_, steps), options);
}

Ticket Tenant::submit(Closure closure, const RequestOptions& options) {
  const ContextScope scope(core_->context());
  record_->worker.start("infill-tenant");
  return core_->submit(*record_, describe(*record_, std::move(closure), options), options);
}

Stream Tenant::stream() { return core_->keep_stream(*record_); }

void Tenant::prepare(const KernelLaunch& kernel) { std::ignore = expected_time(kernel); }

std::optional<Duration> Tenant::expected_time(const KernelLaunch& kernel) {
  const ContextScope scope(core_->context());
  const CudaWork::Pointer work = describe(*record_, std::span(&kernel, 1));
  return work->steps.front().known ? std::optional(total_time(work->steps)) : std::nullopt;
}

void Tenant::set_p99(std::optional<Duration> p99) {
  core_->set_p99(*record_, p99);
  update_range_lengths(*core_);
  recut_all_graphs(*core_);
}

void Tenant::set_weight(double weight) {
  core_->set_weight(*record_, weight);
  core_->arrange_lanes();
}

Ticket Tenant::leave(Pending pending) {
  return update_ranges_after(core_->leave(*record_, pending), core_);
}

Ticket Tenant::evict() {
  Ticket departure = core_->evict(*record_);
  update_range_lengths(*core_);
  return departure;
}

const std::string& Tenant::name() const noexcept { return *record_->name; }

int Tenant::gpu_ordinal() const noexcept { return core_->ordinal(); }

Memory Tenant::memory() const {
  Fork::refuse_in_child();
  return Memory(record_->heap);
}

TenantStats Tenant::stats() const {
  Fork::refuse_in_child();
  return core_->stats(*record_);
}

}  // namespace infill
