#pragma once

#include <algorithm>
#include <vector>

namespace infill {

/// A `PerSm` holds a value for each SM, run-length encoded. Blocks are placed in the order of the
/// SMs, so neighbours mostly have equal values and there are few runs.
template <class T>
class PerSm {
 public:
  /// A `Run` covers the SMs from the previous run's `end` up to, but not including, its own.
  struct Run {
    int end = 0;
    T value{};
  };

  void clear() noexcept { runs_.clear(); }

  /// Gives `value` to the SMs from the end of the last run up to `end`, which must be greater.
  void extend(int end, const T& value) {
    if (!runs_.empty() && runs_.back().value == value) {
      runs_.back().end = end;
    } else {
      runs_.push_back({end, value});
    }
  }

  /// Replaces each SM's value by `combine(value, other's value)`. Both must cover the same SMs.
  template <class U, class Combine>
  void update(const PerSm<U>& other, PerSm& scratch, Combine combine) {
    scratch.clear();
    auto theirs = other.begin();
    for (auto own = begin(); own != end();) {
      const int last = std::min(own->end, theirs->end);
      scratch.extend(last, combine(own->value, theirs->value));
      own += own->end == last ? 1 : 0;
      theirs += theirs->end == last ? 1 : 0;
    }
    runs_.swap(scratch.runs_);
  }

  [[nodiscard]] auto begin() const noexcept { return runs_.begin(); }
  [[nodiscard]] auto end() const noexcept { return runs_.end(); }

 private:
  std::vector<Run> runs_;
};

}  // namespace infill
