#pragma once

#include <string>
#include <vector>

#include "model/chip/contention.hpp"

// Kernels that were timed in pairs on an RTX 5090, by 852866031/GPU-interfere in a rerun of
// eth-easl/gpu-util-interference, and what the model makes of them.

namespace infill {

struct Comparison {
  std::string kernel;
  std::string beside;
  double measured = 0;
  double predicted = 0;

  [[nodiscard]] double error() const noexcept { return (predicted / measured) - 1; }
};

/// Each of six kernels' slowdown while each runs throughout, row by row.
[[nodiscard]] std::vector<Comparison> compare_slowdowns(const ContentionConstants& constants = {});

/// The milliseconds until both of two kernels have ended.
[[nodiscard]] std::vector<Comparison> compare_pairs(const ContentionConstants& constants = {});

}  // namespace infill
