#include <infill/tenant.hpp>

#include "base/errors.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {
namespace {

// Checks a request and turns it into work for the dispatcher. An error's message names the tenant.
template <class Request>
CudaWork::Pointer describe(TenantRecord& tenant, Request&& request) {
  return with_context(tenant.label,
                      [&] { return tenant.catalog->describe(std::forward<Request>(request)); });
}

}  // namespace

Ticket Tenant::submit(std::span<const KernelLaunch> kernels) {
  const ContextScope scope(core_->context());
  return core_->submit(*record_, describe(*record_, kernels));
}

Ticket Tenant::submit(Closure closure) {
  const ContextScope scope(core_->context());
  record_->worker.start("infill-tenant");
  return core_->submit(*record_, describe(*record_, std::move(closure)));
}

void Tenant::prepare(const KernelLaunch& kernel) { std::ignore = expected_time(kernel); }

std::optional<Duration> Tenant::expected_time(const KernelLaunch& kernel) {
  const ContextScope scope(core_->context());
  const Demand demand = describe(*record_, std::span(&kernel, 1))->steps.front();
  return demand.known ? std::optional(demand.duration) : std::nullopt;
}

Ticket Tenant::leave(Pending pending) {
  Ticket departure = core_->leave(*record_, pending);
  record_->departure->set_owner(record_->name);
  return departure;
}

const std::string& Tenant::name() const noexcept { return *record_->name; }

Memory Tenant::memory() const {
  Fork::refuse_in_child();
  return Memory(record_->heap);
}

TenantStats Tenant::stats() const {
  Fork::refuse_in_child();
  return core_->stats(*record_);
}

}  // namespace infill
