#pragma once

#include "kernels/launch/bodies.hpp"

// The elastic kernels. Each is its arguments and the body of one block, which nvcc compiles with a
// `DeviceBlock` and the host's compiler with a `HostBlock`. A block is any number of whole warps up
// to `block_threads`, and every sum has a fixed order, so that geometry changes no bit of a result.
// The textbook launch has a thread for each of `items()`.

// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result):
// device code has no std::array, and its indices are faster in 32 bits.
namespace infill::kernels {

struct Unshared {};

struct Saxpy {
  static constexpr const char* name = "infill_saxpy";
  using Shared = Unshared;

  float* out;
  const float* x;
  const float* y;
  float a;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item(count, [&](int i) { out[i] = fmaf(a, x[i], y[i]); });
  }
};

/// One Jacobi step of five points on a square. The edge keeps its values.
struct Stencil {
  static constexpr const char* name = "infill_stencil";
  using Shared = Unshared;

  float* out;
  const float* in;
  int side;

  [[nodiscard]] int items() const { return side * side; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item(side * side, [&](int i) {
      const int row = i / side;
      const int column = i % side;
      const bool is_edge = row == 0 || row == side - 1 || column == 0 || column == side - 1;
      out[i] =
          is_edge ? in[i] : 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
    });
  }
};

/// European options: the calls' prices, and then the puts'.
struct BlackScholes {
  static constexpr const char* name = "infill_black_scholes";
  static constexpr float rate = 0.02F;
  static constexpr float volatility = 0.3F;
  using Shared = Unshared;

  float* out;
  const float* price;
  const float* strike;
  const float* years;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    const auto normal = [](float x) { return 0.5F * erfcf(-0.70710678F * x); };
    block.each_item(count, [&](int i) {
      const float spread = volatility * sqrtf(years[i]);
      const float discounted = strike[i] * expf(-rate * years[i]);
      const float d = (logf(price[i] / discounted) / spread) + (0.5F * spread);
      const float call = (price[i] * normal(d)) - (discounted * normal(d - spread));
      const float put = call - price[i] + discounted;
      out[i] = call;
      out[count + i] = put;
    });
  }
};

/// Of square matrices by rows, whose side is a multiple of 32. A tile is 32 columns wide, and has a
/// row for each warp of the block.
struct Matmul {
  static constexpr const char* name = "infill_matmul";
  static constexpr int width = 32;
  struct alignas(16) Shared {
    float a[block_threads];
    float b[width * width];
  };

  float* out;
  const float* a;
  const float* b;
  int side;

  [[nodiscard]] int items() const { return side * side; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    const int rows = block.threads() / width;
    const int across = side / width;
    for (int tile = block.index(); tile < across * ((side + rows - 1) / rows);
         tile += block.count()) {
      multiply(block, shared, tile / across * rows, tile % across * width);
    }
  }

  template <class Block>
  INFILL_DEVICE void multiply(const Block& block, Shared& shared, int top, int left) const {
    typename Block::template Local<float> sum{};
    for (int k = 0; k < side; k += width) {
      block.each_thread([&](int thread) {
        const int row = top + (thread / width);
        shared.a[thread] = row < side ? a[(row * side) + k + (thread % width)] : 0;
        for (int i = thread; i < width * width; i += block.threads()) {
          shared.b[i] = b[((k + (i / width)) * side) + left + (i % width)];
        }
      });
      block.each_thread([&](int thread) {
        const float* const row = shared.a + (thread / width * width);
        for (int i = 0; i < width; ++i) {
          sum[thread] = fmaf(row[i], shared.b[(i * width) + (thread % width)], sum[thread]);
        }
      });
    }
    block.each_thread([&](int thread) {
      const int row = top + (thread / width);
      if (row < side) out[(row * side) + left + (thread % width)] = sum[thread];
    });
  }
};

/// Adds the counts of each byte value to `out`. An item is 16 words, `count` apart.
struct Histogram {
  static constexpr const char* name = "infill_histogram";
  static constexpr int bins = 256;
  static constexpr int words_per_item = 16;
  struct Shared {
    unsigned counts[bins];
  };

  unsigned* out;
  const unsigned* words;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    block.each_thread([&](int thread) {
      for (int bin = thread; bin < bins; bin += block.threads()) shared.counts[bin] = 0;
    });
    block.each_item(count, [&](int i) {
      for (int k = 0; k < words_per_item; ++k) {
        const unsigned word = words[(k * count) + i];
        for (unsigned shift = 0; shift < 32; shift += 8) {
          Block::add(shared.counts[(word >> shift) & 0xFFU], 1);
        }
      }
    });
    block.wait();
    block.each_thread([&](int thread) {
      for (int bin = thread; bin < bins; bin += block.threads()) {
        Block::add(out[bin], shared.counts[bin]);
      }
    });
  }
};

/// A sparse matrix, in compressed rows, times a vector.
struct Spmv {
  static constexpr const char* name = "infill_spmv";
  using Shared = Unshared;

  float* out;
  const int* starts;
  const int* columns;
  const float* values;
  const float* x;
  int rows;

  [[nodiscard]] int items() const { return rows; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item(rows, [&](int row) {
      float sum = 0;
      for (int i = starts[row]; i < starts[row + 1]; ++i) sum = fmaf(values[i], x[columns[i]], sum);
      out[row] = sum;
    });
  }
};

struct alignas(16) Body {
  float x, y, z, mass;
};

/// The acceleration of each body by all of them, which pass through shared memory a tile at a time.
struct Nbody {
  static constexpr const char* name = "infill_nbody";
  static constexpr float softening = 0.01F;
  struct Shared {
    Body tile[block_threads];
  };

  Body* out;
  const Body* bodies;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    const int size = block.threads();
    for (int first = block.index() * size; first < count; first += block.count() * size) {
      typename Block::template Local<Body> pull{};
      for (int source = 0; source < count; source += size) {
        const int sources = count - source < size ? count - source : size;
        block.each_thread([&](int thread) {
          if (thread < sources) shared.tile[thread] = bodies[source + thread];
        });
        block.each_thread([&](int thread) {
          if (first + thread < count)
            attract<Block>(bodies[first + thread], shared, sources, pull[thread]);
        });
      }
      block.each_thread([&](int thread) {
        if (first + thread < count) out[first + thread] = pull[thread];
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

/// Empties the histogram's bins.
struct Clear {
  static constexpr const char* name = "infill_clear";
  using Shared = Unshared;

  unsigned* out;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item(count, [&](int i) { out[i] = 0; });
  }
};

/// Follows each of the perceptron's layers.
struct Relu {
  static constexpr const char* name = "infill_relu";
  using Shared = Unshared;

  float* values;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item(count, [&](int i) { values[i] = fmaxf(values[i], 0); });
  }
};

}  // namespace infill::kernels
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
