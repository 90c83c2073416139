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

  Examples from_memory_;
  Examples from_activity_;
  Examples reserved_;
  Examples hidden_;
  Examples stray_;
  Examples disagreeing_;
  Examples only_listed_;
  Examples unjudged_;
  // The GPUs that seem to be held idle, by the small amount of memory that they never go below.
  std::map<double, Examples> floors_;
  std::set<std::string> unpriced_;
};

}  // namespace infill::fleet
