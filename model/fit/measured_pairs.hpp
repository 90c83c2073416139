#pragma once

#include <string>
#include <vector>

#include "model/chip/contention.hpp"

// These functions compare the model with published timings of pairs of kernels on an RTX 5090. The
// timings are from 852866031/GPU-interfere, a rerun of eth-easl/gpu-util-interference.

namespace infill {

/// A `MeasuredPair` holds a measured and a predicted figure for `kernel` running next to `beside`.
struct MeasuredPair {
  std::string kernel;
  std::string beside;
  double measured = 0;
  double predicted = 0;

  [[nodiscard]] double error() const noexcept { return (predicted / measured) - 1; }
};

/// Returns the slowdown of each of six kernels beside each of the six, ordered by `kernel`. The
/// neighbour runs throughout.
[[nodiscard]] std::vector<MeasuredPair> compare_slowdowns(
    const ContentionConstants& constants = {});

/// Returns, for several pairs that start together, the milliseconds until both kernels have ended.
[[nodiscard]] std::vector<MeasuredPair> compare_pairs(const ContentionConstants& constants = {});

/// Does what `compare_slowdowns` does, for kernels without counters and of unknown names, as a
/// PyTorch trace would show them. The two values of `kernels_wait` give the two ends of the range.
[[nodiscard]] std::vector<MeasuredPair> compare_without_counters(bool kernels_wait);

}  // namespace infill
