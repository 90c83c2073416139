#pragma once

#include <map>
#include <set>

#include "fleet/report.hpp"
#include "fleet/usage/readings.hpp"
#include "fleet/usage/states.hpp"

namespace infill::fleet {

/// Collects, GPU by GPU, where the logs were silent or contradicted each other, and puts that into
/// words.
class Findings {
 public:
  /// `row` is the GPU's row for all of its time.
  void add(const SampleStore::Gpu& gpu, const GpuHistory& history, const GpuRow& row,
           const MemoryUse& memory);

  /// Returns whether a log without a time zone and one with a zone disagree about a GPU.
  [[nodiscard]] bool suggests_wrong_zone() const noexcept { return disagreeing_.count > 0; }

  /// Adds to the report's `inferred` and `warnings`.
  void explain(FleetReport& report, double idle_mib, Time idle_after) const;

 private:
  // Counts GPUs, and keeps the name of one as an example.
  struct Examples {
    std::size_t count = 0;
    std::string first;

    void add_if(bool holds, const std::string& name);
  };

  // The GPUs that seem to be held idle, and never go below one small amount of memory.
  struct Floor {
    Examples gpus;
    bool lacks_owner = false;  // Whether the logs name no owner for one of them.
  };

  // The GPUs for which a `Finding` of a like name held.
  Examples from_memory_;
  Examples from_activity_;
  Examples hidden_;
  Examples stray_;
  Examples disagreeing_;

  Examples reserved_;               // Those whose logs count the driver's own memory as used.
  Examples only_listed_;            // Those that the logs show only while they have a process.
  Examples unjudged_;               // Those whose activity is often not logged.
  std::map<double, Floor> floors_;  // The key is the amount, in MiB.
  std::set<std::string> unpriced_;
};

}  // namespace infill::fleet
