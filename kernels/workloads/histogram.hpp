#pragma once

#include "kernels/builder.hpp"

namespace infill::kernels::histogram {

/// Sets `out` to zero. A request runs this kernel first, to empty its bins.
struct Clear {
  using Shared = NoSharedMemory;

  unsigned* out;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& /*shared*/) const {
    block.each_item([&](int i) { out[i] = 0; });
  }
};
INFILL_KERNEL(infill_clear, Clear)

/// Adds the number of occurrences of each byte value to `out`. An item is 16 words that lie `count`
/// words apart.
struct Histogram {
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
INFILL_KERNEL(infill_histogram, Histogram)

inline Words reference(std::span<const std::uint32_t> words) {
  Words counts(Histogram::bins);
  for (const std::byte value : std::as_bytes(words)) ++counts[static_cast<std::size_t>(value)];
  return counts;
}

inline void build(Builder& workload, int size) {
  const auto words = workload.input(random_words(std::int64_t{size} * Histogram::words_per_item));
  auto* const out = workload.output<unsigned>(Histogram::bins);
  workload.elastic(Clear{out, Histogram::bins}, {.registers = 24, .per_item = {8, 12, l2_cycles}});
  workload.elastic(Histogram{out, words.device, size},
                   {.registers = 32, .per_item = {64, 64 * 2 * access, 4 * dram_cycles}});
  workload.expect([&] { return reference(words.host); });
}

/// The number of items, of 64 bytes each.
inline constexpr WorkloadSizes sizes{.large = 1 << 21, .small = 1 << 14, .tiny = 300};

}  // namespace infill::kernels::histogram
