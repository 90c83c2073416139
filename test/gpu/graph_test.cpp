#include <cstring>
#include <iostream>

#include "kernels/libraries/linear_stack.hpp"
#include "runtime/sweep/stopwatch.hpp"
#include "test/gpu/gpu_fixture.hpp"

namespace infill::test {
namespace {

bool same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0;
}

TEST_F(Gpu, ACublasModelIsTheSameCutAndUncut) {
  const kernels::LinearStack model;
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const Graph graph = model.capture(tenant);
  const GraphInfo info = graph.info();
  ASSERT_EQ(info.uncut_reason, "");

  struct Outcome {
    std::vector<float> values;
    std::int64_t segments;
    Micros time;
  };
  const auto run = [&](unsigned seed) {
    constexpr int requests = 50;
    const Duration time = time_of([&] {
      for (int i = 1; i < requests; ++i) model.submit_in_place(tenant, graph);
      model.submit_in_place(tenant, graph).wait();
    });
    const std::int64_t before = tenant.stats().lane.segments;
    std::vector<float> values = model.run(tenant, graph, seed);
    return Outcome{std::move(values), tenant.stats().lane.segments - before, time / requests};
  };
  const Outcome other = run(2);
  const Outcome uncut = run(1);
  EXPECT_FALSE(same_bits(uncut.values, other.values));
  EXPECT_EQ(uncut.segments, 1);

  // A tenant with a target makes the policy cut the other tenant's graph.
  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  const Outcome cut = run(1);
  EXPECT_TRUE(same_bits(cut.values, uncut.values));
  EXPECT_TRUE(same_bits(cut.values, model.run_alone(1)));
  if (driver().is_test_driver) return;  // The test driver's kernels are too short to need cutting.
  EXPECT_GT(cut.segments, 1);
  std::cout << "measured: " << uncut.time.count() << " us uncut, and " << cut.time.count()
            << " us in " << info.pieces.size() << " pieces\n";
}

TEST_F(Gpu, ACapturedWorkloadMatchesTheCpu) {
  for (const Recipe& builtin : probes::ProbeContext::all_workloads()) {
    const Workload workload(builtin);
    Scheduler scheduler;
    std::ignore = scheduler.add_tenant({.p99 = 1ms});
    Tenant tenant = scheduler.add_tenant();
    workload.submit(tenant).wait();
    workload.clear_output();
    const Graph graph = tenant.capture([&](Stream stream) { workload.launch(stream); });
    EXPECT_GT(workload.wrong_values(), 0) << builtin.name;
    tenant.warm_up(graph);
    workload.clear_output();
    tenant.submit(graph).wait();
    EXPECT_EQ(workload.wrong_values(), 0) << builtin.name;
  }
}

TEST_F(Gpu, GreenLanesTakeARebuiltGraph) {
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant({.sms = 16});
  const Graph graph =
      tenant.capture([&](Stream stream) { launch_kernel(probe->survey_kernel(), stream); });
  tenant.submit(graph).wait();
  EXPECT_LE(std::ssize(probe->sms_seen(probe->stream())), tenant.stats().lane.sms_granted);
}

}  // namespace
}  // namespace infill::test
