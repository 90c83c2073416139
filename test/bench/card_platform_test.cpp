#include "bench/study/study.hpp"
#include "runtime/cuda/context.hpp"
#include "test/support/driver_fixture.hpp"
#include "test/support/files.hpp"

namespace infill::test {
namespace {

using CardPlatform = DriverTest;

Scenario smoke() {
  Scenario scenario = read_scenario(std::vector<std::string>{"builtin:smoke"});
  load_workloads(scenario, {.device = query_gpu(0)});
  return scenario;
}

TEST_F(CardPlatform, RunsTheHarnessAndNeverCallsTheTestDriverMeasured) {
  Scenario scenario = smoke();
  const Report report = run_scenario(scenario, *make_card_platform(scenario), {{"infill"}});
  EXPECT_EQ(report.source, "test-driver");
  ASSERT_EQ(report.policies.at(0).tenants.size(), 3);
  EXPECT_GE(report.policies[0].tenants[1].offered, 2);
  EXPECT_THAT(launched_names(), testing::Contains("infill_triad"));
}

TEST_F(CardPlatform, LaunchesOnAGreenContextOnlyIfLanesAreOn) {
  for (const GreenLanes lanes : {GreenLanes::off, GreenLanes::all}) {
    Scenario scenario = smoke();
    scenario.sweep = true;
    scenario.lanes = lanes;
    std::ignore = run_scenario(scenario, *make_card_platform(scenario), {{"partition", "infill"}});
    const auto is_narrow = [](const test_driver::Launch& launch) { return !launch.sms.all(); };
    EXPECT_EQ(std::ranges::any_of(test_driver::launches(), is_narrow), lanes == GreenLanes::all);
  }
}

TEST_F(CardPlatform, RefusesARunWhoseOutputIsWrong) {
  Scenario scenario = smoke();
  const auto platform = make_card_platform(scenario);
  const Participant participant{.tenant = 1};
  const auto executor = platform->open("streams", {&participant, 1});
  test_driver::fail_call("cuLaunchKernelEx", CUDA_SUCCESS);  // The launch silently does nothing.
  executor->submit(0, 0);
  EXPECT_THAT(error_of<Error>([&] { executor->close(); }),
              testing::HasSubstr("2048 of tenant \"memory\"'s output values differ"));
}

}  // namespace
}  // namespace infill::test
