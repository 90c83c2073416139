#include <memory>
#include <set>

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

struct Seen {
  Report report{};
  std::set<std::string> kernels{};
  bool has_narrow_launch = false;
};

// Runs a scenario, and notes each kernel as it ends. A run lasts a fixed time, in which a fast
// machine launches more than the test driver's log holds.
Seen watch(Scenario scenario, const std::vector<std::string>& policies) {
  const auto seen = std::make_shared<Seen>();
  test_driver::observe([seen](const test_driver::Launch& launch, std::uint64_t, std::uint64_t) {
    seen->kernels.insert(launch.kernel.name);
    seen->has_narrow_launch |= !launch.sms.all();
  });
  seen->report = run_scenario(scenario, *make_card_platform(scenario), {policies});
  test_driver::observe(nullptr);
  return *seen;
}

TEST_F(CardPlatform, RunsTheHarnessAndNeverCallsTheTestDriverMeasured) {
  const Seen seen = watch(smoke(), {"infill"});
  EXPECT_EQ(seen.report.source, "test-driver");
  ASSERT_EQ(seen.report.policies.at(0).tenants.size(), 3);
  EXPECT_GE(seen.report.policies[0].tenants[1].offered, 2);
  EXPECT_THAT(seen.kernels, testing::Contains("infill_triad"));
}

TEST_F(CardPlatform, LaunchesOnAGreenContextOnlyIfLanesAreOn) {
  for (const GreenLanes lanes : {GreenLanes::off, GreenLanes::all}) {
    Scenario scenario = smoke();
    scenario.sweep = true;
    scenario.lanes = lanes;
    EXPECT_EQ(watch(std::move(scenario), {"partition", "infill"}).has_narrow_launch,
              lanes == GreenLanes::all);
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
