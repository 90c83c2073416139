#pragma once

#include <numeric>

#include "kernels/builder.hpp"

namespace infill::kernels::reduce {

// Sums words with CUB, the library beneath Thrust. The call is in libraries/thrust_plugin.cu, since
// it needs the CUDA runtime.

inline Words reference(std::span<const std::uint32_t> in) {
  return {std::reduce(in.begin(), in.end())};
}

inline void build(Builder& workload, int size) {
  const auto in = workload.input(random_words(size));
  auto* const out = workload.output<std::uint32_t>(1);
  workload.call(workload.thrust(ThrustAlgorithm::reduce, out, in.device, size));
  workload.expect([&] { return reference(in.host); });
}

/// The number of words.
inline constexpr WorkloadSizes sizes{.large = 1 << 24, .small = 1 << 16};

}  // namespace infill::kernels::reduce
