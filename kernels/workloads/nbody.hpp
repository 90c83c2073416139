#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::nbody {

struct alignas(16) Body {
  float x, y, z, mass;
};

/// Computes each body's acceleration due to all the bodies, which pass through shared memory a tile
/// at a time.
struct Nbody {
  static constexpr float softening = 0.01F;
  struct Shared {
    Body tile[block_threads];  // NOLINT(modernize-avoid-c-arrays): device code has no std::array.
  };

  Body* out;
  const Body* bodies;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    const int size = block.threads();
    for (int first = block.first() + (block.index() * size); first < block.end();
         first += block.count() * size) {
      typename Block::template Local<Body> pull{};
      for (int source = 0; source < count; source += size) {
        const int sources = count - source < size ? count - source : size;
        block.each_thread([&](int thread) {
          if (thread < sources) shared.tile[thread] = bodies[source + thread];
        });
        block.each_thread([&](int thread) {
          if (first + thread < block.end())
            attract<Block>(bodies[first + thread], shared, sources, pull[thread]);
        });
      }
      block.each_thread([&](int thread) {
        if (first + thread < block.end()) out[first + thread] = pull[thread];
      });
    }
  }

  template <class Block>
  INFILL_DEVICE static void attract(Body own, const Shared& shared, int sources, Body& pull) {
    for (int i = 0; i < sources; ++i) {
      const Body other = shared.tile[i];
      const float x = other.x - own.x;
      const float y = other.y - own.y;
      const float z = other.z - own.z;
      const float near = Block::inverse_root(fmaf(x, x, fmaf(y, y, fmaf(z, z, softening))));
      const float strength = other.mass * near * near * near;
      pull = {fmaf(strength, x, pull.x), fmaf(strength, y, pull.y), fmaf(strength, z, pull.z), 0};
    }
  }
};
INFILL_KERNEL(infill_nbody, Nbody)

/// `bodies` holds four values for each body: x, y, z and the mass.
inline Floats reference(std::span<const float> bodies) {
  return map_runs(bodies, 4, [&](const std::vector<double>& own) {
    std::vector<double> pull(4);
    for (std::size_t other = 0; other < bodies.size(); other += 4) {
      const auto apart = [&](std::size_t axis) { return bodies[other + axis] - own[axis]; };
      const double square =
          (apart(0) * apart(0)) + (apart(1) * apart(1)) + (apart(2) * apart(2)) + Nbody::softening;
      const double strength = bodies[other + 3] / (square * std::sqrt(square));
      for (std::size_t axis = 0; axis < 3; ++axis) pull[axis] += strength * apart(axis);
    }
    return pull;
  });
}

inline void build(Builder& workload, int size) {
  const auto bodies = workload.input(uniform(std::int64_t{4} * size, std::int64_t{4} * 1021));
  workload.elastic(
      Nbody{workload.output<Body>(size), reinterpret_cast<const Body*>(bodies.device), size},
      {.registers = 32, .per_item = {32, 14.0 * size, 16.0 * size}});
  workload.expect([&] { return reference(bodies.host); }, 10 * rounding);
}

/// The number of bodies.
inline constexpr WorkloadSizes sizes{.large = 1 << 16, .small = 1 << 11, .tiny = 70};

}  // namespace infill::kernels::nbody
