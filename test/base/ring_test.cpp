#include "base/ring.hpp"

#include <deque>
#include <random>

#include <gtest/gtest.h>

namespace infill::test {
namespace {

TEST(Ring, BehavesAsADeque) {
  std::mt19937 random(1);
  Ring<int> ring;
  std::deque<int> deque;
  for (int step = 0; step < 2000; ++step) {
    if (deque.empty() || random() % 9 < 5) {
      deque.push_back(ring.push_back(step));
    } else {
      const std::size_t i = random() % 2 == 0 ? 0 : random() % deque.size();
      ASSERT_EQ(ring.remove(i), deque[i]);
      deque.erase(deque.begin() + static_cast<std::ptrdiff_t>(i));
    }
    ASSERT_EQ(ring.size(), deque.size());
    for (std::size_t i = 0; i < deque.size(); ++i) ASSERT_EQ(ring[i], deque[i]);
  }
}

}  // namespace
}  // namespace infill::test
