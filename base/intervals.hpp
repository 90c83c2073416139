#pragma once

#include <algorithm>
#include <vector>

#include <infill/units.hpp>

namespace infill {

struct Interval {
  Duration start{};
  Duration end{};
};

/// Adds up the time that at least one interval covers. Intervals must be added in order of their
/// starts.
class Coverage {
 public:
  void add(Interval interval) noexcept {
    if (interval.end > reached_) total_ += interval.end - std::max(interval.start, reached_);
    reached_ = std::max(reached_, interval.end);
  }

  [[nodiscard]] Duration total() const noexcept { return total_; }

 private:
  Duration total_{};
  Duration reached_ = Duration::min();
};

/// Returns the time that at least one interval covers. The intervals may be in any order.
[[nodiscard]] inline Duration covered_time(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::start);
  Coverage coverage;
  for (const Interval& interval : intervals) coverage.add(interval);
  return coverage.total();
}

}  // namespace infill
