// Tests the time that a scheduler reports as saved.

#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

using Savings = TimedTest;

TEST_F(Savings, AreZeroForALoneTenantsKernelsAndClosures) {
  test_driver::set_launch_latency(200us);
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch kernel = timed_kernel("k", 300us);
  for (int i = 0; i < 10; ++i) {
    tenant.submit(kernel);
    tenant.submit(in_a_row({kernel}));
  }
  tenant.leave().wait();
  EXPECT_NEAR(scheduler.snapshot().saved_time().count(), 0, 1e-9);
}

TEST_F(Savings, CreditGraphsThatRunTogetherWithTheirUncutTimes) {
  Scheduler scheduler({.policy = "streams"});
  std::vector<std::pair<Tenant, Graph>> models;
  Duration uncut{};
  for (int i = 0; i < 2; ++i) {
    Tenant tenant = scheduler.add_tenant();
    const Graph graph = tenant.capture(in_a_row({timed_kernel("k", 5ms)}));
    tenant.warm_up(graph);
    uncut += graph.info().expected_time.value_or(0s);
    models.emplace_back(tenant, graph);
  }
  {
    const Hold hold("k");
    for (auto& [tenant, graph] : models) tenant.submit(graph);
    std::this_thread::sleep_for(uncut);
  }
  scheduler.shutdown(Pending::drain, forever);
  EXPECT_NEAR(scheduler.snapshot().time_alone / uncut, 1, 1e-9);
}

}  // namespace
}  // namespace infill::test
