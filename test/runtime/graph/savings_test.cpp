// The time that a scheduler says it has saved.

#include "test/runtime/graph/warm_up_fixture.hpp"

namespace infill::test {
namespace {

// The parameters say whether CUPTI is there, whether the graph runs in pieces, and whether its
// requests are queued.
class LoneTenant : public TimedTest,
                   public testing::WithParamInterface<std::tuple<bool, bool, bool>> {};

TEST_P(LoneTenant, SavesNothingUnderALaunchLatency) {
  constexpr int requests = 8;
  constexpr std::size_t nodes = 8;
  const auto [has_cupti, is_cut, is_queued] = GetParam();
  std::optional<ScopedVariable> taken;
  if (!has_cupti) taken.emplace("TEST_CUPTI_TAKEN", "1");
  test_driver::set_launch_latency(200us);
  Scheduler scheduler;
  if (is_cut) std::ignore = scheduler.add_tenant({.p99 = 1ms});
  Tenant tenant = scheduler.add_tenant();
  const Graph graph = tenant.capture(in_a_row(std::vector(nodes, timed_kernel("k", 500us))));
  tenant.warm_up(graph);
  ASSERT_EQ(tenant.profile().has_value(), has_cupti);

  for (int i = 1; i <= requests; ++i) {
    const Ticket ticket = tenant.submit(graph);
    if (!is_queued || i == requests) ticket.wait();
  }
  const Snapshot snapshot = scheduler.snapshot();
  ASSERT_EQ(tenant.stats().lane.segments > requests, is_cut);
  // What the pieces cost beyond the uncut graph is a real loss, whose size depends on the host.
  EXPECT_LE(snapshot.saved_time(), 1ns);
  if (!is_cut) {
    EXPECT_GE(snapshot.saved_time(), -1ns);
  }
  EXPECT_GT(snapshot.time_alone, 0s);
}

INSTANTIATE_TEST_SUITE_P(Savings, LoneTenant,
                         testing::Combine(testing::Bool(), testing::Bool(), testing::Bool()));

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
