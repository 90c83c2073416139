#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

struct alignas(16) Body {
  float x, y, z, mass;
};

/// Computes each body's acceleration due to all the bodies, which pass through shared memory a tile
/// at a time.
struct Nbody {
  static constexpr const char* name = "infill_nbody";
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

}  // namespace infill::kernels
