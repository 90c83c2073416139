#pragma once

#include <span>

#include "fleet/samples/sample.hpp"

namespace infill::fleet {

/// Tells GPUs apart in a log whose rows do not say which GPU they are about. nvidia-smi writes a
/// round of one row for each GPU, in the same order and moments apart, and then waits.
class Rounds {
 public:
  /// Learns the rounds from the times of the log's first rows.
  explicit Rounds(std::span<const Time> times);

  [[nodiscard]] std::size_t gpus() const noexcept { return gpus_; }

  /// Returns the index of the GPU that the next row is about. Call it for every row from the first.
  [[nodiscard]] std::size_t gpu_at(Time time) noexcept;

 private:
  std::size_t gpus_ = 1;
  Time pause_ = 0;  // A longer time between two rows starts a round.
  std::size_t next_ = 0;
  std::optional<Time> last_;
};

}  // namespace infill::fleet
