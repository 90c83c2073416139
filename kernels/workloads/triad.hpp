#pragma once

#include <algorithm>

#include "kernels/builder.hpp"

namespace infill::kernels::triad {

INFILL_HOST_DEVICE inline float step(float b, float c) { return fmaf(3.0F, c, b); }

/// This memory-bound kernel is STREAM's triad, which moves 12 bytes for each multiply-add. It
/// handles the `count` groups of four from `first` on.
struct Triad {
  using Shared = NoSharedMemory;

  Four* out;
  const Four* b;
  const Four* c;
  int first;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.own_item([&](int i) {
      const Four x = b[first + i];
      const Four y = c[first + i];
      out[first + i] = {step(x.x, y.x), step(x.y, y.y), step(x.z, y.z), step(x.w, y.w)};
    });
  }
};
INFILL_KERNEL(infill_triad, Triad)

inline Floats reference(std::span<const float> b, std::span<const float> c) {
  Floats out(b.size());
  std::ranges::transform(b, c, out.begin(), step);
  return out;
}

inline void build(Builder& workload, int blocks) {
  const int launches = std::min(4, blocks);
  const int count = blocks * int{block_threads};
  const auto b = workload.input(uniform(std::int64_t{4} * launches * count, 1021));
  const auto c = workload.input(uniform(std::int64_t{4} * launches * count, 65521));
  Four* const out = workload.output<Four>(launches * count);
  for (int launch = 0; launch < launches; ++launch) {
    workload.fixed(Triad{out, reinterpret_cast<const Four*>(b.device),
                         reinterpret_cast<const Four*>(c.device), launch * count, count},
                   {.registers = 22, .per_item = {48, 4}});
  }
  workload.expect([&] { return reference(b.host, c.host); });
}

/// The blocks of each launch.
inline constexpr WorkloadSizes sizes{.large = 8192, .tiny = 2};

}  // namespace infill::kernels::triad
