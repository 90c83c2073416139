#include "fleet/usage_counter.hpp"

#include <random>

#include <gmock/gmock.h>

namespace infill::fleet {
namespace {

constexpr Time noon = 1'783'080'000;  // 2026-07-03 12:00:00 UTC.

// Adds a GPU with two MIG instances, whose series come one after another and share a gap. The
// GPU's true usage in each minute is added to `by_minute`.
void add_random_gpu(UsageCounter& counter, int gpu, std::mt19937& random,
                    std::vector<Usage>& by_minute) {
  const std::size_t gap_start = 20 + (random() % 300);
  const std::size_t gap_end = gap_start + 1 + (random() % 4);
  std::vector<Usage> own(by_minute.size());
  for (const char* instance : {"1", "2"}) {
    const std::size_t series =
        counter.open({std::to_string(gpu), "", Metric::memory_mib, "", 1, instance});
    for (std::size_t minute = 0; minute < by_minute.size(); ++minute) {
      if (minute >= gap_start && minute < gap_end) continue;
      const bool is_used = random() % 5 == 0;
      own[minute] = {60, is_used ? 60 : own[minute].occupied};
      counter.add(series, {noon + (60 * static_cast<Time>(minute))}, is_used ? 900 : 6);
    }
  }
  for (std::size_t minute = 0; minute < by_minute.size(); ++minute) {
    by_minute[minute].known += own[minute].known;
    by_minute[minute].occupied += own[minute].occupied;
  }
}

TEST(UsageCounter, AgreesWithCountingMinuteByMinute) {
  constexpr int gpus = 5;
  constexpr std::size_t minutes = 400;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    UsageCounter counter;
    std::vector<Usage> by_minute(minutes);
    for (int gpu = 0; gpu < gpus; ++gpu) add_random_gpu(counter, gpu, random, by_minute);
    Usage total;
    double peak = 0;
    for (const Usage minute : by_minute) {
      total = {total.known + minute.known, total.occupied + minute.occupied};
      if (minute.known > 30 * Time{gpus}) peak = std::max(peak, minute.occupancy().value_or(0));
    }
    const FleetReport report = std::move(counter).finish();
    EXPECT_EQ(report.all.known, total.known) << seed;
    EXPECT_EQ(report.all.occupied, total.occupied) << seed;
    EXPECT_EQ(report.unknown, (Time{minutes} * 60 * gpus) - total.known) << seed;
    EXPECT_EQ(report.peak, peak) << seed;
  }
}

TEST(UsageCounter, SnapshotsOfSeveralMachinesCountAsOneMomentAndGiveNoHours) {
  UsageCounter counter;
  for (const int gpu : {0, 1, 2, 3}) {
    counter.add(counter.open({std::to_string(gpu)}), {noon + (Time{7} * gpu)}, gpu == 0 ? 2 : 0);
  }
  const FleetReport report = std::move(counter).finish();
  EXPECT_EQ(report.all.occupancy(), 0.25);
  EXPECT_EQ(report.peak, 0.25);
  EXPECT_FALSE(report.has_hours);
}

TEST(UsageCounter, HasNoPeriodWhereOnlyASnapshotTellsOfProcesses) {
  UsageCounter counter;
  counter.add(counter.open({"a", "", Metric::memory_mib}), {.snapshot = 1}, 900);
  for (const Time at : {noon, noon + 60})
    counter.add(counter.open({"a", "", Metric::utilization}), {at}, 0);
  const FleetReport report = std::move(counter).finish();
  EXPECT_EQ(report.all.occupancy(), 1);
  EXPECT_FALSE(report.period.has_value());
}

TEST(UsageCounter, LogsMayComeInAnyOrderAndTwice) {
  UsageCounter counter;
  for (const Time start : {noon + 600, noon, noon + 600}) {
    for (Time at = start; at < start + 300; at += 10)
      counter.add(counter.open({"a"}), {at}, start == noon ? 1 : 0);
  }
  const FleetReport report = std::move(counter).finish();
  EXPECT_EQ(report.all.known, 600);
  EXPECT_EQ(report.all.occupied, 300);
}

}  // namespace
}  // namespace infill::fleet
