#pragma once

#include <map>

#include "fleet/occupancy_timeline.hpp"

namespace infill::fleet {

/// Counts how many GPUs were seen at each moment, and how many of them were occupied.
class GpuCounts {
 public:
  /// With `has_snapshots`, times are ignored and the GPUs' snapshots are lined up: all first
  /// snapshots count as one moment, all second snapshots as the next, and so on.
  explicit GpuCounts(bool has_snapshots) : has_snapshots_(has_snapshots) {}

  /// Adds the spans in which one GPU was seen and those in which it was occupied. Both lists must
  /// have been through `merge`.
  void add(const std::vector<Span>& known, const std::vector<Span>& occupied);

  /// Returns the highest fraction of GPUs that were occupied at once. A moment counts only if more
  /// than half of the greatest number of GPUs was seen, so that the first machine to report is not
  /// taken for the fleet.
  [[nodiscard]] double peak() const;

  [[nodiscard]] bool empty() const noexcept { return changes_.empty(); }

  /// Returns the span from the first sample to the end of the last. The counts must not be empty.
  [[nodiscard]] Span period() const { return {changes_.begin()->first, changes_.rbegin()->first}; }
  /// Divides the period into at most 300 equal parts, and returns the start and the occupancy of
  /// each part that has samples. The counts must not be empty.
  [[nodiscard]] std::vector<std::pair<Time, double>> history() const;

 private:
  struct Counts {
    int known = 0;
    int occupied = 0;
  };

  /// Calls `visit(span, counts)` for each span in which some GPU was seen and the counts stay the
  /// same.
  template <class Visit>
  void for_each_stretch(Visit visit) const;

  bool has_snapshots_;
  std::map<Time, Counts> changes_;
};

}  // namespace infill::fleet
