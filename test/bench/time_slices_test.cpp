#include "bench/platform/time_slices.hpp"

#include <gmock/gmock.h>

#include "test/support/predictions.hpp"

namespace infill::test {
namespace {

// Submits a request for each of `submitters`, and returns who finished when. By default a request
// takes 3 ms. Slices last 2 ms, and a switch takes 100 us.
std::vector<std::pair<std::size_t, Duration>> ends_of(
    std::initializer_list<std::size_t> submitters,
    const Profile& profile = profile_of(shape(8, 256), 2999us),
    LaunchMode mode = LaunchMode::graph) {
  const Replay replay(profile, mode);
  const HostCosts given{
      .launch_latency = 5us, .completion_delay = 0us, .time_slice = 2ms, .process_switch = 100us};
  const auto executor =
      model_time_slices(std::array{Participant{0}, Participant{1}}, std::array{&replay, &replay},
                        {.costs = given, .time_noise = 0});
  for (const std::size_t participant : submitters) executor->submit(participant, 0);
  std::vector<Executor::End> ended;
  while (executor->now() < 20ms) executor->advance(executor->now() + 70us, ended);
  std::vector<std::pair<std::size_t, Duration>> ends;
  ends.reserve(ended.size());
  for (const Executor::End& end : ended) ends.emplace_back(end.participant, end.finished);
  return ends;
}

TEST(TimeSlices, ALoneProcessIsNeverSwitchedOut) {
  EXPECT_THAT(ends_of({0, 0}), testing::ElementsAre(std::pair(0, 3005us), std::pair(0, 6005us)));
}

TEST(TimeSlices, TwoProcessesTakeTurnsAndPayForEachSwitch) {
  EXPECT_THAT(ends_of({0, 1}), testing::ElementsAre(std::pair(0, 5205us), std::pair(1, 6305us)));
}

// Each process runs a 10 us kernel, pauses for 1 ms, and runs another.
TEST(TimeSlices, AnIdleProcessGivesUpItsSlice) {
  EXPECT_THAT(ends_of({0, 1}, profile_of(shape(8, 256), 10us, 2, 1ms), LaunchMode::recorded),
              testing::ElementsAre(std::pair(0, 1125us), std::pair(1, 1235us)));
}

}  // namespace
}  // namespace infill::test
