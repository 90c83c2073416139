#include "runtime/dispatch/kernel_ranges.hpp"

#include <gtest/gtest.h>

#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

// The items of as many blocks of 256 threads as fill an H100.
constexpr std::int64_t items_per_wave = std::int64_t{132} * 2048;

KernelRanges ranges_for(std::int64_t items, std::optional<Duration> time, Duration length) {
  const auto whole = std::make_shared<WorkEstimate>(Demand{});
  whole->elastic = {.items = items, .max_threads = 256, .registers = 32};
  if (time) whole->assume(*time);
  KernelRanges ranges(whole, nullptr, h100());
  ranges.revise(length);
  return ranges;
}

TEST(KernelRanges, AreOnlyForTheSakeOfAMuchTighterTarget) {
  EXPECT_EQ(range_length(std::nullopt, 1ms, 50us), 50us);
  EXPECT_EQ(range_length(8ms, 1ms, 50us), 50us);
  EXPECT_EQ(range_length(7ms, 1ms, 50us), Duration::max());
  EXPECT_EQ(range_length(std::nullopt, std::nullopt, 50us), Duration::max());
}

TEST(KernelRanges, LeaveAKernelWholeThatIsUnknownShortOrOneWave) {
  EXPECT_EQ(ranges_for(100 * items_per_wave, std::nullopt, 100us).count(), 1);
  EXPECT_EQ(ranges_for(100 * items_per_wave, 190us, 100us).count(), 1);
  EXPECT_EQ(ranges_for(100 * items_per_wave, 1s, Duration::max()).count(), 1);
  EXPECT_EQ(ranges_for(items_per_wave + 1000, 1s, 100us).count(), 1);
}

TEST(KernelRanges, AreWholeWavesAndShareTheKernelsTime) {
  const KernelRanges ranges = ranges_for(100 * items_per_wave, 1ms, 305us);
  ASSERT_EQ(ranges.count(), 4);
  EXPECT_EQ(ranges.items(1).first, 30 * items_per_wave);
  EXPECT_EQ(ranges.items(3).end, 100 * items_per_wave);
  EXPECT_EQ(ranges.estimate(0)->demand().duration, 300us);
  EXPECT_EQ(ranges.estimate(3)->demand().duration, 100us);
}

TEST(KernelRanges, AreNeitherUnderHalfAWaveNorCountless) {
  const KernelRanges ranges = ranges_for((3 * items_per_wave) + 1000, 1s, 100us);
  ASSERT_EQ(ranges.count(), 3);
  EXPECT_EQ(ranges.items(2).end - ranges.items(2).first, items_per_wave + 1000);
  EXPECT_LE(ranges_for(100'000 * items_per_wave, 10s, 100us).count(), 256);
}

TEST(KernelRanges, GrowIfTheyTurnOutMuchShorterThanExpected) {
  KernelRanges ranges = ranges_for(100 * items_per_wave, 10ms, 105us);
  ASSERT_EQ(ranges.count(), 100);
  ranges.estimate(0)->observe(80us, true);
  ranges.revise(105us);
  EXPECT_EQ(ranges.count(), 100);
  ranges.estimate(0)->observe(10us, true);
  ranges.revise(105us);
  EXPECT_EQ(ranges.count(), 10);
}

}  // namespace
}  // namespace infill::test
