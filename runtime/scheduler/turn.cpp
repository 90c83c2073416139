#include "runtime/scheduler/turn.hpp"

#include <utility>

namespace infill {

bool run_in_turn(SchedulerCore& core, TenantRecord& tenant, Place place, Closure closure) {
  const auto estimate = std::make_shared<WorkEstimate>(
      Demand{.min_sms = place == Place::lane ? 1 : Demand::whole_device});
  CudaWork::Pointer work = CudaWork::make();
  work->add_step(estimate);
  work->is_closure = true;
  work->is_internal = true;
  // The closure's error bypasses the ticket, so that this thread is its only owner. ThreadSanitizer
  // cannot see how the standard library counts the owners of a shared exception, and would report a
  // race.
  const auto error = std::make_shared<std::exception_ptr>();
  work->closure = [closure = std::move(closure), error](Stream stream) {
    try {
      closure(stream);
    } catch (...) {
      *error = std::current_exception();
    }
  };
  tenant.worker.start("infill-tenant");
  core.submit(tenant, std::move(work)).wait();
  if (*error) std::rethrow_exception(std::exchange(*error, nullptr));
  // The estimate gets a time alone only from a run that had the whole device to itself, so having
  // one shows that this run did.
  return estimate->time_alone.get().has_value();
}

}  // namespace infill
