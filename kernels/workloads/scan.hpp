#pragma once

#include <numeric>

#include "kernels/builder.hpp"

namespace infill::kernels::scan {

// Sums scrambled words with Thrust, and keeps every running total. The call is in
// libraries/thrust_plugin.cu, since it needs the CUDA runtime.

inline Words reference(std::span<const std::uint32_t> in) {
  Words out(in.size());
  std::transform_inclusive_scan(in.begin(), in.end(), out.begin(), std::plus(), scramble);
  return out;
}

inline void build(Builder& workload, int size) {
  const auto in = workload.input(random_words(size));
  auto* const out = workload.output<std::uint32_t>(size);
  workload.call(workload.thrust(ThrustAlgorithm::scan, out, in.device, size));
  workload.expect([&] { return reference(in.host); });
}

/// The number of words.
inline constexpr WorkloadSizes sizes{.large = 1 << 22, .small = 1 << 16};

}  // namespace infill::kernels::scan
