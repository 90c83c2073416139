#include "kernels/check/answer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace infill::kernels {

std::size_t Answer::count_wrong(std::span<const std::uint32_t> actual) const {
  if (std::ranges::equal(words, actual)) return 0;  // This is much faster than counting.
  const auto value = [](std::uint32_t word) { return double{std::bit_cast<float>(word)}; };
  double allowed = 0;
  if (tolerance > 0) {
    for (const std::uint32_t word : words)
      allowed = std::max(allowed, tolerance * std::abs(value(word)));
  }
  return std::transform_reduce(
      words.begin(), words.end(), actual.begin(), std::size_t{0}, std::plus(),
      [&](std::uint32_t a, std::uint32_t b) {
        return a != b && !(tolerance > 0 && std::abs(value(a) - value(b)) <= allowed);
      });
}

Words words_of(std::span<const std::byte> bytes) {
  Words words((bytes.size() + 3) / 4, ~0U);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(words)).begin());
  return words;
}

}  // namespace infill::kernels
