// Implements the warm-up of a tenant's closures, which runs one closure and learns from it.

#include "runtime/dispatch/request_demand.hpp"
#include "runtime/scheduler/turn.hpp"
#include "runtime/warm_up/recording.hpp"

namespace infill {

void Tenant::warm_up(Closure closure) {
  if (!closure) throw InputError(record_->label + ": the closure is empty");
  const ContextScope scope(core_->context());
  WorkCatalog& catalog = *record_->catalog;
  WarmUpRecording recording(*core_, *record_);
  const auto took = std::make_shared<Duration>();
  const bool alone = run_in_turn(
      *core_, *record_, catalog.closures_may_narrow() ? Place::lane : Place::whole_device,
      [took, trace = recording.trace(), closure = std::move(closure)](Stream stream) {
        const auto run = [&] {
          const auto start = std::chrono::steady_clock::now();
          closure(stream);
          INFILL_CU(cuStreamSynchronize, stream);
          *took = std::chrono::steady_clock::now() - start;
        };
        INFILL_CU(cuStreamSynchronize, stream);  // The tenant's earlier requests may be running.
        trace ? trace->record(stream, run) : run();
      });

  const std::optional<WarmUpRecording::Result> recorded = recording.finish();
  if (!recorded) {
    // One cold run, timed on the host, is a rough guess. That guess never replaces a known time.
    if (!catalog.knows_closures()) catalog.learn_closures({}, *took, {});
    return;
  }

  const Profile& profile = recorded->profile;
  std::vector<KernelKey> kernels;
  for (const KernelProfile& kernel : profile.kernels) {
    kernels.insert(kernels.end(), static_cast<std::size_t>(kernel.launches),
                   {kernel.name, kernel.footprint});
  }
  catalog.check_profile(kernels, profile.kernel_time(), alone);
  const Demand demand = closure_demand(profile, profile.requests.at(0));
  // CUPTI and a cold start lengthen the gaps between kernels, so only the kernels' own time is
  // evidence of the time alone. The first direct run replaces that lower bound.
  catalog.learn_closures(demand, demand.duration,
                         alone ? TimeAlone::at_least(profile.busy) : TimeAlone());
}

}  // namespace infill
