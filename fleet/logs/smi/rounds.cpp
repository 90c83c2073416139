#include "fleet/logs/smi/rounds.hpp"

#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

namespace infill::fleet {

Rounds::Rounds(std::span<const Time> times) {
  constexpr std::size_t most_gpus = 32;
  if (times.size() < 2) return;
  std::vector<Time> gaps;
  for (std::size_t i = 1; i < times.size(); ++i) gaps.push_back(std::abs(times[i] - times[i - 1]));
  std::vector<Time> sorted = gaps;
  std::ranges::sort(sorted);
  // At least every 32nd gap is a wait between rounds. Rarer and longer ones are outages.
  const Time wait = sorted[sorted.size() - 1 - (sorted.size() / (most_gpus + 1))];
  // No logger samples as often as every 50 ms and stops so soon, so this is a single round.
  const bool is_one_round = wait < 50 && times.size() <= most_gpus;
  pause_ = is_one_round ? wait : std::min(wait / 2, one_second - 1);

  std::map<std::size_t, std::size_t> rounds_by_size;
  std::size_t size = 1;
  for (const Time gap : gaps) {
    if (gap > pause_) ++rounds_by_size[std::exchange(size, 0)];
    ++size;
  }
  ++rounds_by_size[size];
  // Over half of the rows must be in rounds of one size. If not, they are one GPU's, with outages.
  for (const auto& [rows, rounds] : rounds_by_size) {
    if (rows <= most_gpus && 2 * rows * rounds > times.size()) gpus_ = rows;
  }
  // A rotated log may begin in the middle of a round.
  const auto first = static_cast<std::size_t>(
      std::ranges::find_if(gaps, [&](Time gap) { return gap > pause_; }) - gaps.begin() + 1);
  if (first < gpus_) next_ = gpus_ - first;
}

std::size_t Rounds::gpu_at(Time time) noexcept {
  if (last_ && std::abs(time - *last_) > pause_) next_ = 0;
  last_ = time;
  return std::exchange(next_, (next_ + 1) % gpus_);
}

}  // namespace infill::fleet
