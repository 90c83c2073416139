#pragma once

#include <algorithm>
#include <vector>

namespace infill {

/// A value for each SM, kept as runs of neighbours that have the same. Blocks are placed in the
/// order of the SMs, so there are few runs.
template <class T>
class PerSm {
 public:
  struct Run {
    int end = 0;
    T value{};
  };

  void clear() noexcept { runs_.clear(); }

  /// Gives `value` to the SMs after the last run, up to `end`, which must be beyond it.
  void extend(int end, const T& value) {
    if (!runs_.empty() && runs_.back().value == value) {
      runs_.back().end = end;
    } else {
      runs_.push_back({end, value});
    }
  }

  /// Replaces each value by `combine(value, other's value)`.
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
