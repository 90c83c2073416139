#include "node/proxy/table.hpp"

#include <map>
#include <random>

#include <gtest/gtest.h>

namespace infill::test {
namespace {

TEST(ProxyTable, AgreesWithAMapThroughRandomChanges) {
  static proxy::Table<int> table;  // A table never frees its memory.
  std::map<std::uint64_t, int> expected;
  std::mt19937 random(1);
  for (int step = 0; step < 50'000; ++step) {
    const std::uint64_t key = (1 + (random() % 700)) << 21U;  // Allocations are aligned like this.
    if (random() % 2 == 0) {
      table.put(key, expected[key] = step);
    } else {
      table.erase(key);
      expected.erase(key);
    }
    if (step % 5000 != 0) continue;
    table.erase_if([](std::uint64_t /*key*/, int value) { return value % 3 == 0; });
    std::erase_if(expected, [](const auto& entry) { return entry.second % 3 == 0; });
    ASSERT_EQ(table.size(), expected.size());
    for (const auto& [known, value] : expected) ASSERT_EQ(*table.find(known), value);
  }
  EXPECT_EQ(table.find(0), nullptr);
  EXPECT_EQ(table.put(0, 1), nullptr);
}

}  // namespace
}  // namespace infill::test
