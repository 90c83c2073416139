#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "model/chip/per_sm.hpp"

namespace infill {

/// How far the kernels on each SM oversubscribe it. It looks only at the SMs where some kernel's
/// number of blocks changes.
class SmLoad {
 public:
  explicit SmLoad(int sms) : edges_(at(sms) + 1), marks_((at(sms) / 64) + 1) {}

  /// Each block keeps its SM busy for `use` of the time.
  void add(const PerSm<int>& blocks, double use) noexcept {
    std::size_t first = 0;
    int before = 0;
    for (const auto& [end, count] : blocks) {
      edges_[first].change += (count - std::exchange(before, count)) * use;
      first = at(end);
      marks_[first / 64] |= std::uint64_t{1} << (first % 64);
    }
  }

  /// Ends a round of `add`.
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

  /// The sum, over blocks that were added, of their SM's load or 1, whichever is more.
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
    double change = 0;  // In the load, from the SM before.
    double sum = 0;     // Over the SMs before.
  };

  static std::size_t at(int sm) noexcept { return static_cast<std::size_t>(sm); }

  std::vector<Edge> edges_;
  std::vector<std::uint64_t> marks_;
};

}  // namespace infill
