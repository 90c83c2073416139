#pragma once

#include "kernels/launch/bodies.hpp"

namespace infill::kernels {

/// Adds the number of occurrences of each byte value to `out`. An item is 16 words that lie `count`
/// words apart.
struct Histogram {
  static constexpr const char* name = "infill_histogram";
  static constexpr int bins = 256;
  static constexpr int words_per_item = 16;
  struct Shared {
    unsigned counts[bins];  // NOLINT(modernize-avoid-c-arrays): device code has no std::array.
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
    block.each_item([&](int i) {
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

}  // namespace infill::kernels
