#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "model/chip/per_sm.hpp"

namespace infill {

/// An `SmLoad` adds up the load that running kernels put on one pipe of each SM. A load above 1
/// means that the pipe is oversubscribed. Call `add` for each kernel, then `accumulate`, and then
/// `sum_over_blocks`. For speed, it visits only the edges: the SMs at which some kernel's number of
/// blocks changes.
class SmLoad {
 public:
  explicit SmLoad(int sms) : edges_(at(sms) + 1), marks_((at(sms) / 64) + 1) {}

  /// Adds a kernel's blocks, each of which keeps the pipe busy for the fraction `use` of the time.
  void add(const PerSm<int>& blocks, double use) noexcept {
    std::size_t first = 0;
    int before = 0;
    for (const auto& [end, count] : blocks) {
      edges_[first].change += (count - std::exchange(before, count)) * use;
      first = at(end);
      marks_[first / 64] |= std::uint64_t{1} << (first % 64);
    }
  }

  /// Turns the added loads into prefix sums over the SMs. The next `add` starts from no load.
  void accumulate() noexcept {
    std::size_t first = 0;
    double load = 0;
    for (std::size_t word = 0; word < marks_.size(); ++word) {
      for (std::uint64_t& marks = marks_[word]; marks != 0; marks &= marks - 1) {
        const std::size_t end = (64 * word) + at(std::countr_zero(marks));
        load += std::exchange(edges_[first].change, 0);
        edges_[end].sum = edges_[first].sum + (static_cast<int>(end - first) * std::max(1.0, load));
        first = end;
      }
    }
  }

  /// Returns the sum of the blocks' slowdowns, where a block's slowdown is its SM's load but at
  /// least 1. `blocks` must have been passed to `add` before the last `accumulate`.
  [[nodiscard]] double sum_over_blocks(const PerSm<int>& blocks) const noexcept {
    double total = 0;
    double before = 0;
    for (const auto& [end, count] : blocks) {
      const double sum = edges_[at(end)].sum;
      total += count * (sum - std::exchange(before, sum));
    }
    return total;
  }

 private:
  struct Edge {
    double change = 0;  // This SM's load minus the previous SM's.
    double sum = 0;     // The sum of max(1, load) over all earlier SMs.
  };

  static std::size_t at(int sm) noexcept { return static_cast<std::size_t>(sm); }

  std::vector<Edge> edges_;
  std::vector<std::uint64_t> marks_;  // A bit for each SM, set if the SM is an edge.
};

}  // namespace infill
