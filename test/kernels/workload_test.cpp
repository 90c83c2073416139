// These tests run the built-in workloads on the test driver. Thrust's workloads use the stand-in
// for the CUDA runtime.

#include "kernels/launch/workload.hpp"

#include <gmock/gmock.h>

#include "kernels/probes/probe_context.hpp"
#include "test/driver/test_driver.hpp"
#include "test/kernels/thrust_launches.hpp"

namespace infill::test {
namespace {

using kernels::Recipe;
using kernels::Workload;

TEST(Workloads, EveryKindCanBeCapturedAndItsGraphLaunchesTheSameKernels) {
  const probes::ProbeContext context;
  const auto count_launches = [&](const std::function<void()>& launch) {
    const std::size_t before = test_driver::launches().size();
    launch();
    INFILL_CU(cuStreamSynchronize, context.stream());
    return test_driver::launches().size() - before;
  };
  for (const Recipe& builtin : kernels::builtins()) {
    if (&builtin != &kernels::all_sizes(builtin).back()) continue;
    SCOPED_TRACE(builtin.name);
    const Workload workload(builtin);
    const std::size_t direct = count_launches([&] { workload.launch(context.stream()); });
    const auto graph =
        probes::capture(context.stream(), [&] { workload.launch(context.stream()); });
    EXPECT_GT(direct, 0);
    EXPECT_EQ(count_launches([&] { INFILL_CU(cuGraphLaunch, graph.get(), context.stream()); }),
              direct);
  }
  EXPECT_THAT(test_driver::take_violations(), testing::IsEmpty());
}

TEST(Workloads, ALargeOneIsCheckedAgainstItsSamples) {
  const probes::ProbeContext context;
  Workload workload(kernels::find_builtin("heat"));
  EXPECT_GT(workload.wrong_values(), 0);
  workload.adopt_run_alone();
  EXPECT_EQ(workload.wrong_values(), 0);
}

TEST(Workloads, ThrustOutputCannotBeCheckedOnTheTestDriver) {
  const probes::ProbeContext context;
  const Workload workload(kernels::find_builtin("scan-small"));
  EXPECT_FALSE(workload.has_output());
  EXPECT_THROW(std::ignore = workload.wrong_values(), Error);
}

TEST(ThrustPipeline, LaunchesOnlyOnTheGivenStreamAndNeverWaits) {
  for (const Recipe& builtin : thrust_workloads()) {
    const ThrustCall call = call_thrust(builtin);
    EXPECT_GE(call.kernels.size(), 2) << builtin.name;
    EXPECT_TRUE(call.kept_to_its_stream) << builtin.name;
    EXPECT_EQ(call.waits, 0) << builtin.name;
  }
}

TEST(ThrustPipeline, ReportsTooLittleScratchSpace) {
  for (const char* name : {"sort", "scan", "reduce"})
    EXPECT_THROW(std::ignore = call_thrust(kernels::find_builtin(name), 16), std::runtime_error);
}

}  // namespace
}  // namespace infill::test
