#include "planner/placement/rules.hpp"

#include "planner/placement/mig_rules.hpp"

namespace infill {

PlacementRules rules_for(const Mode& mode, const SharingSimulator& simulator,
                         const MigLayout& layout) {
  if (mode.uses_mig) return mig_rules(mode, simulator, layout);
  const auto put = [&mode, &simulator](const ReplicaSet& replicas) {
    return mode.is_exclusive && replicas.size() > 1
               ? PlannedGpu{.failure = "tenants would share one"}
               : simulator.run(mode.sharing, replicas);
  };
  const auto size = [&mode, &simulator](const Replica& replica) {
    if (mode.is_exclusive) return 1.0;
    return mode.sharing == Sharing::sized_mps ? simulator.least_percentage(replica) / 100.0
                                              : simulator.load(replica);
  };
  return {&mode, put, size};
}

}  // namespace infill
