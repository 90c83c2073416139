#include "bench/platform/time_slices.hpp"

#include <gmock/gmock.h>

#include "test/support/predictions.hpp"

namespace infill::test {
namespace {

// Submits a 3 ms request for each of `submitters`, and returns who finished when. Slices last 2 ms,
// and a switch takes 100 us.
std::vector<std::pair<std::size_t, Duration>> ends_of(
    std::initializer_list<std::size_t> submitters) {
  const TenantSpec tenant = tenant_of(profile_of(shape(8, 256), 2999us, 1));
  const Scenario scenario{.gpu = h100(), .tenants = {tenant, tenant}};
  const auto platform = make_model_platform(scenario);
  const auto executor = model_time_slices(
      *platform, std::array{Participant{0}, Participant{1}},
      {.launch_latency = 5us, .completion_delay = 0us, .time_slice = 2ms, .process_switch = 100us});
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

}  // namespace
}  // namespace infill::test
