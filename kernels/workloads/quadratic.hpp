#pragma once

#include <algorithm>
#include <unordered_map>

#include "kernels/builder.hpp"

namespace infill::kernels::quadratic {

/// Applies one step of a map that is chaotic, and stays bounded for inputs in [0, 1]. A single
/// missed step therefore shows in the result.
INFILL_HOST_DEVICE inline float step(float x) { return fmaf(x, x, -1.9F); }

/// This compute-bound kernel iterates that map on the `count` groups of four from `first` on. Four
/// independent chains in each thread keep the FMA pipe full.
struct Quadratic {
  using Shared = NoSharedMemory;

  Four* out;
  const Four* in;
  int first;
  int count;
  int steps;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.own_item([&](int i) {
      Four x = in[first + i];
      INFILL_UNROLL(16)
      for (int done = 0; done < steps; ++done) x = {step(x.x), step(x.y), step(x.z), step(x.w)};
      out[first + i] = x;
    });
  }
};
INFILL_KERNEL(infill_quadratic, Quadratic)

inline Floats reference(std::span<const float> in, int steps) {
  // The inputs repeat, which is what lets a CPU check billions of the GPU's operations.
  std::unordered_map<float, float> results;
  Floats out(in.size());
  std::ranges::transform(in, out.begin(), [&](float x) {
    const auto [result, is_new] = results.try_emplace(x, x);
    for (int done = 0; is_new && done < steps; ++done) result->second = step(result->second);
    return result->second;
  });
  return out;
}

inline void build(Builder& workload, int blocks) {
  const int launches = blocks > 1 ? 4 : 2;
  const int steps = std::max(8, blocks);
  const int count = blocks * int{block_threads};
  const auto in = workload.input(uniform(std::int64_t{4} * launches * count, 1021));
  Four* const out = workload.output<Four>(launches * count);
  for (int launch = 0; launch < launches; ++launch) {
    workload.fixed(
        Quadratic{out, reinterpret_cast<const Four*>(in.device), launch * count, count, steps},
        {.registers = 12, .per_item = {32, 4.0 * steps}});
  }
  workload.expect([&] { return reference(in.host, steps); });
}

/// The blocks of each launch.
inline constexpr WorkloadSizes sizes{.large = 1024, .tiny = 1};

}  // namespace infill::kernels::quadratic
