#pragma once

#include <map>

#include "fleet/occupancy_timeline.hpp"

namespace infill::fleet {

/// How many GPUs were seen at each moment, and how many of them were occupied.
class GpuCounts {
 public:
  /// Snapshots count as taken together: every GPU's first, then every GPU's second, and so on.
  explicit GpuCounts(bool has_snapshots) : has_snapshots_(has_snapshots) {}

  /// Of one GPU, merged.
  void add(const std::vector<Span>& known, const std::vector<Span>& occupied);

  /// Over the moments at which more than half as many GPUs were seen as at the best, so that the
  /// first machine to report is not taken for the fleet.
  [[nodiscard]] double peak() const;

  [[nodiscard]] bool empty() const noexcept { return changes_.empty(); }

  // These need some GPU.
  [[nodiscard]] Span period() const { return {changes_.begin()->first, changes_.rbegin()->first}; }
  [[nodiscard]] std::vector<std::pair<Time, double>> history() const;

 private:
  struct Counts {
    int known = 0;
    int occupied = 0;
  };

  /// Calls `visit(span, counts)` for each stretch without a change.
  template <class Visit>
  void for_each_stretch(Visit visit) const;

  bool has_snapshots_;
  std::map<Time, Counts> changes_;
};

}  // namespace infill::fleet
