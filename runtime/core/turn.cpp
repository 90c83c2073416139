#include "runtime/core/turn.hpp"

namespace infill {

bool run_in_turn(SchedulerCore& core, TenantRecord& tenant, Place place, Closure closure) {
  const auto knowledge = std::make_shared<Knowledge>(
      Demand{.min_sms = place == Place::lane ? 1 : Demand::whole_device});
  CudaWork::Pointer work = CudaWork::make();
  work->add_step(knowledge);
  work->is_closure = true;
  work->is_ours = true;
  work->closure = std::move(closure);
  tenant.worker.start("infill-tenant");
  core.submit(tenant, std::move(work)).wait();
  return knowledge->time_alone.get().has_value();  // Only a run alone gives it one.
}

}  // namespace infill
