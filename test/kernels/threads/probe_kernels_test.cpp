// These tests run the two probe kernels that use <infill/elastic.cuh> on CPU threads.

#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include "test/kernels/threads/grid.hpp"

// `infill_reverse_tiles` declares its dynamic shared memory as an external array of this name.
extern "C" {
float tile[1024];  // NOLINT(modernize-avoid-c-arrays)
}

#define __shared__
#include "kernels/probes/probe_kernels.cu"

namespace infill::test {
namespace {

bool reverses(void (*kernel)(float*, const float*, std::int64_t), const Grid& grid) {
  std::vector<float> in(500);
  std::iota(in.begin(), in.end(), 1.0F);
  std::vector<float> out(in.size());
  launch(grid, [&] { kernel(out.data(), in.data(), std::ssize(in)); });
  return std::equal(out.begin(), out.end(), in.rbegin());
}

TEST(ElasticHeaderOnThreads, VisitsEveryItemAndTile) {
  for (const Grid& grid : {Grid{2, 32}, Grid{3, 96}}) {
    EXPECT_TRUE(reverses(infill_reverse_items, grid));
    EXPECT_TRUE(reverses(infill_reverse_tiles, grid));
  }
}

TEST(ElasticHeaderOnThreads, VisitsEachItemOfARangeOnceAndNoOther) {
  std::vector<int> visits(300);
  const auto visit = [&](std::int64_t i) { ++visits[static_cast<std::size_t>(i)]; };
  launch({2, 32}, [&] { for_each_item(ItemRange{10, 150}, visit); });
  launch({2, 32}, [&] {
    for_each_tile(ItemRange{150, 290}, [&](std::int64_t first, unsigned count) {
      if (threadIdx.x < count) visit(first + threadIdx.x);
    });
  });
  for (std::size_t i = 0; i < visits.size(); ++i)
    EXPECT_EQ(visits[i], i >= 10 && i < 290 ? 1 : 0) << i;
}

TEST(ElasticHeaderOnThreadsDeathTest, AMissingBarrierBetweenTilesIsReportedAsARace) {
  if (!finds_races) GTEST_SKIP() << "it needs ThreadSanitizer";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(reverses(infill_reverse_tiles, {.missing_barrier = 1}), "data race");
}

}  // namespace
}  // namespace infill::test
