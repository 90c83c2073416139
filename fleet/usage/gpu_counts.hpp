#pragma once

#include <map>
#include <span>

#include "fleet/usage/states.hpp"

namespace infill::fleet {

/// Counts how many GPUs were seen at each moment, and how many of them were occupied.
class GpuCounts {
 public:
  /// With `has_snapshots`, times are ignored and the GPUs' snapshots are lined up: all first
  /// snapshots count as one moment, all second snapshots as the next, and so on.
  explicit GpuCounts(bool has_snapshots) : has_snapshots_(has_snapshots) {}

  /// Adds the parts of one GPU's stretches that lie in `period`.
  void add(std::span<const GpuHistory::Stretch> stretches, Span period);

  /// Returns the highest fraction of GPUs that were occupied at once. A moment counts only if more
  /// than half of the greatest number of GPUs was seen, so that the first machine to report is not
  /// taken for the fleet.
  [[nodiscard]] double peak() const;

  /// Returns the span from the first sample to the end of the last, if there are any.
  [[nodiscard]] std::optional<Span> period() const {
    if (changes_.empty()) return std::nullopt;
    return Span{changes_.begin()->first, changes_.rbegin()->first};
  }

 private:
  struct Counts {
    int seen = 0;
    int occupied = 0;
  };

  bool has_snapshots_;
  std::map<Time, Counts> changes_;
};

}  // namespace infill::fleet
