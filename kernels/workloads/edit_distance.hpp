#pragma once

#include <algorithm>
#include <array>

#include "kernels/builder.hpp"

// Device code has no std::array, and its indices are faster in 32 bits.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace infill::kernels::edit_distance {

/// Computes the edit distances of many pairs of DNA reads. Each thread keeps a row of its table in
/// shared memory, so that limits how many blocks an SM holds.
///
/// A read is three words of 16 bases each, and the pairs' values of one word lie side by side.
struct EditDistance {
  static constexpr int words = 3;
  static constexpr int length = 16 * words;
  struct Shared {
    int rows[length][block_threads];
  };

  int* out;
  const unsigned* reads;
  int count;

  [[nodiscard]] int items() const { return count; }

  template <class Block>
  INFILL_DEVICE void run(const Block& block, Shared& shared) const {
    block.each_thread([&](int thread) {
      for (int pair = block.first() + (block.index() * block.threads()) + thread;
           pair < block.end(); pair += block.count() * block.threads()) {
        out[pair] = distance(pair, shared, thread);
      }
    });
  }

  INFILL_DEVICE int distance(int pair, Shared& shared, int thread) const {
    const auto least = [](int a, int b) { return a < b ? a : b; };
    for (int j = 0; j < length; ++j) shared.rows[j][thread] = j + 1;
    int left = 0;
    for (int i = 0; i < length; ++i) {
      const unsigned base = reads[(i / 16 * count) + pair] >> (2U * static_cast<unsigned>(i % 16));
      int diagonal = i;
      left = i + 1;
      for (int word = 0; word < words; ++word) {
        unsigned others = reads[((words + word) * count) + pair];
        for (int j = 16 * word; j < 16 * (word + 1); ++j, others >>= 2U) {
          const int above = shared.rows[j][thread];
          left = least(least(left, above) + 1, diagonal + (((base ^ others) & 3U) != 0 ? 1 : 0));
          shared.rows[j][thread] = left;
          diagonal = above;
        }
      }
    }
    return left;
  }
};
INFILL_KERNEL(infill_edit_distance, EditDistance)

inline std::vector<int> reference(std::span<const std::uint32_t> reads) {
  constexpr std::size_t length = EditDistance::length;
  const std::size_t count = reads.size() / (2 * EditDistance::words);
  std::vector<int> out(count);
  std::array<std::array<int, length + 1>, length + 1> table{};
  for (std::size_t i = 0; i <= length; ++i) table[i][0] = table[0][i] = static_cast<int>(i);
  for (std::size_t pair = 0; pair < count; ++pair) {
    std::array<std::uint32_t, 2 * length> bases{};
    for (std::size_t i = 0; i < bases.size(); ++i)
      bases[i] = (reads[(i / 16 * count) + pair] >> (2 * (i % 16))) & 3U;
    for (std::size_t i = 0; i < length; ++i) {
      for (std::size_t j = 0; j < length; ++j) {
        table[i + 1][j + 1] = std::min({table[i][j + 1] + 1, table[i + 1][j] + 1,
                                        table[i][j] + (bases[i] == bases[length + j] ? 0 : 1)});
      }
    }
    out[pair] = table[length][length];
  }
  return out;
}

inline void build(Builder& workload, int size) {
  const auto reads = workload.input(random_words(2 * EditDistance::words * size));
  // A cell takes two accesses and six operations, of which three wait for the cell before it.
  const double cells = EditDistance::length * EditDistance::length;
  workload.elastic(EditDistance{workload.output<int>(size), reads.device, size},
                   {.registers = 46, .per_item = {28, cells * (6 + (2 * access)), cells * 12}});
  workload.expect([&] { return reference(reads.host); });
}

/// The number of pairs.
inline constexpr WorkloadSizes sizes{.large = 1 << 18, .small = 1 << 12, .tiny = 100};

}  // namespace infill::kernels::edit_distance
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
