#include "fleet/usage/tally.hpp"

#include <numeric>
#include <random>

#include <gmock/gmock.h>

namespace infill::fleet {
namespace {

constexpr Time noon = 1'783'080'000 * one_second;  // 2026-07-03 12:00:00 UTC.

FleetReport report_of(SampleStore& store, const TallyOptions& options = {}) {
  store.finish();
  return tally(store, options)[0];
}

Time at_minute(std::size_t minute) { return noon + (one_minute * static_cast<Time>(minute)); }

// The minutes for which GPUs were seen and occupied.
struct Minutes {
  int seen = 0;
  int occupied = 0;
};

// Adds a GPU with two MIG instances, whose series come one after another and share a gap. The
// GPU's true usage in each minute is added to `by_minute`.
void add_random_mig_gpu(SampleStore& store, int gpu, std::mt19937& random,
                        std::vector<Minutes>& by_minute) {
  const std::size_t gap_start = 20 + (random() % 300);
  const std::size_t gap_end = gap_start + 1 + (random() % 4);
  std::vector<Minutes> own(by_minute.size());
  for (const char* instance : {"1", "2"}) {
    const std::size_t series =
        store.open({{.id = std::to_string(gpu), .instance = instance}, Metric::used_mib});
    for (std::size_t minute = 0; minute < by_minute.size(); ++minute) {
      if (minute >= gap_start && minute < gap_end) continue;
      const bool is_used = random() % 5 == 0;
      own[minute] = {1, is_used ? 1 : own[minute].occupied};
      store.add(series, {at_minute(minute)}, is_used ? 900 : 6);
    }
  }
  for (std::size_t minute = 0; minute < by_minute.size(); ++minute) {
    by_minute[minute].seen += own[minute].seen;
    by_minute[minute].occupied += own[minute].occupied;
  }
}

TEST(FleetTally, OccupancyAgreesWithCountingMinuteByMinute) {
  constexpr int gpus = 5;
  constexpr int minutes = 400;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    SampleStore store;
    std::vector<Minutes> by_minute(minutes);
    for (int gpu = 0; gpu < gpus; ++gpu) add_random_mig_gpu(store, gpu, random, by_minute);
    Minutes total;
    double peak = 0;
    for (const auto [seen, occupied] : by_minute) {
      total = {total.seen + seen, total.occupied + occupied};
      if (2 * seen > gpus) peak = std::max(peak, 1.0 * occupied / seen);
    }
    const FleetReport report = report_of(store);
    EXPECT_EQ(report.all.seen, total.seen * one_minute) << seed;
    EXPECT_EQ(report.all.occupied, total.occupied * one_minute) << seed;
    EXPECT_EQ(report.unknown, ((minutes * gpus) - total.seen) * one_minute) << seed;
    EXPECT_EQ(report.peak, peak) << seed;
    const auto& states = report.all.states.values;
    EXPECT_NEAR(std::reduce(states.begin(), states.end()), report.all.seen, 0.01) << seed;
  }
}

// Adds a GPU that goes through random phases under random owners, and returns its true minutes in
// each state. A phase with a process ends with a minute of activity, so that two lulls never join.
ByState add_random_phases(SampleStore& store, std::mt19937& random, std::size_t idle_minutes) {
  ByState truth;
  std::size_t minute = 0;
  for (int phase = 0; phase < 60; ++phase) {
    const auto kind = static_cast<State>(random() % state_count);
    const std::string name = kind == State::free ? "" : std::to_string(random() % 3);
    Series series{{"a"}, Metric::used_mib, {name, name, name}};
    const std::size_t memory = store.open(series);
    series.metric = Metric::utilization;
    const std::size_t activity = store.open(series);
    const bool has_process = kind == State::working || kind == State::held_idle;
    const std::size_t length = 1 + (random() % 20);
    for (std::size_t i = 0; i <= length; ++i, ++minute) {
      const bool is_active = kind == State::working || (has_process && i == length);
      store.add(memory, {at_minute(minute)}, has_process ? 9000 : 0);
      store.add(activity, {at_minute(minute)}, is_active ? 0.5 : 0);
      ++truth[has_process && (is_active || length < idle_minutes) ? State::working : kind];
    }
  }
  return truth;
}

TEST(FleetTally, StatesAgreeWithCountingMinuteByMinute) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    SampleStore store;
    const ByState truth = add_random_phases(store, random, 10);
    const FleetReport report = report_of(store, {.idle_after = 10 * one_minute});
    for (std::size_t i = 0; i < state_count; ++i)
      EXPECT_EQ(report.all.states.values.at(i) / one_minute, truth.values.at(i)) << seed;
    Usage owned;
    for (const OwnerRow& owner : report.owners) owned += owner.usage;
    EXPECT_EQ(owned.wasted(), report.all.wasted()) << seed;
  }
}

TEST(FleetTally, SnapshotsOfSeveralMachinesCountAsOneMomentAndGiveNoHours) {
  SampleStore store;
  for (const int gpu : {0, 1, 2, 3})
    store.add(store.open({{std::to_string(gpu)}}), {noon + (7 * one_second * gpu)},
              gpu == 0 ? 2 : 0);
  const FleetReport report = report_of(store);
  EXPECT_EQ(report.all.occupancy(), 0.25);
  EXPECT_EQ(report.peak, 0.25);
  EXPECT_FALSE(report.has_hours);
}

TEST(FleetTally, HasNoPeriodWhereOnlyASnapshotTellsOfProcesses) {
  SampleStore store;
  store.add(store.open({{"a"}, Metric::used_mib}), {.snapshot = 1}, 900);
  for (const Time at : {noon, noon + one_minute})
    store.add(store.open({{"a"}, Metric::utilization}), {at}, 0);
  const FleetReport report = report_of(store);
  EXPECT_EQ(report.all.occupancy(), 1);
  EXPECT_FALSE(report.period.has_value());
}

TEST(FleetTally, LogsMayComeInAnyOrderAndTwice) {
  SampleStore store;
  for (const Time start : {at_minute(10), noon, at_minute(10)}) {
    for (Time at = start; at < start + (5 * one_minute); at += 10 * one_second)
      store.add(store.open({{"a"}}), {at}, start == noon ? 1 : 0);
  }
  const FleetReport report = report_of(store);
  EXPECT_EQ(report.all.seen, 10 * one_minute);
  EXPECT_EQ(report.all.occupied, 5 * one_minute);
}

}  // namespace
}  // namespace infill::fleet
