// Tests the lanes that the policy plans, as tenants join, are profiled and leave.

#include "runtime/dispatch/lane_proof.hpp"
#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

class PlannedLanes : public TimedTest {
 protected:
  // A `Model` is a batch tenant with a graph of one kernel, which its profile knows.
  struct Model {
    Tenant tenant;
    Graph graph;
    [[nodiscard]] int lane() const { return tenant.stats().lane.sms_granted; }
  };

  static Model add_model(Scheduler& scheduler, const std::string& name, double weight = 1) {
    const KernelLaunch kernel = timed_kernel(name, {}, {{10'000}, {256}});
    Tenant tenant =
        scheduler.add_tenant({.name = name,
                              .weight = weight,
                              .profile = profile_of(shape(10'000, 256), 1h, 1, {}, name)});
    return {tenant, tenant.capture(in_a_row({kernel}))};
  }

  // Returns the SMs on which the second model runs while the first is busy.
  static test_driver::SmSet sms_beside(Model& first, Model& second) {
    const Hold hold(first.tenant.name());
    first.tenant.submit(first.graph);
    second.tenant.submit(second.graph).wait();
    test_driver::SmSet sms;
    for (const auto& launch : launches()) {
      if (launch.kernel.name == second.tenant.name()) sms = launch.sms;
    }
    return sms;
  }
};

TEST_F(PlannedLanes, MoveAsTenantsJoinChangeAndLeave) {
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  Model first = add_model(scheduler, "first");
  EXPECT_EQ(first.lane(), 0);
  Model second = add_model(scheduler, "second");
  EXPECT_EQ(std::pair(first.lane(), second.lane()), std::pair(68, 64));
  const test_driver::SmSet sms = sms_beside(first, second);
  EXPECT_EQ(sms.count(), 64);
  first.tenant.submit(first.graph).wait();
  EXPECT_EQ(launches().back().sms.count(), 132);  // An idle tenant's SMs are not left unused.
  EXPECT_TRUE((sms_beside(second, first) & sms).none());

  second.tenant.set_weight(3);
  EXPECT_GE(sms_beside(first, second).count(), 88);
  first.tenant.leave().wait();
  EXPECT_EQ(second.lane(), 0);
  EXPECT_THAT(scheduler.warnings(), testing::Not(testing::Contains(HasSubstr("lane"))));
}

TEST_F(PlannedLanes, MoveOnlyBetweenTwoRequests) {
  Scheduler scheduler({.policy = "partition", .green_lanes = GreenLanes::all});
  Model first = add_model(scheduler, "first");
  const Model second = add_model(scheduler, "second");
  std::vector<Ticket> tickets;
  {
    const Hold hold("first");
    tickets.push_back(first.tenant.submit(first.graph));
    std::ignore = add_model(scheduler, "third");
    tickets.push_back(first.tenant.submit(first.graph));
    EXPECT_EQ(first.tenant.stats().lane.segments, 1);
  }
  tickets.back().wait();
  ASSERT_EQ(launches().size(), 2);
  EXPECT_EQ(launches()[0].sms.count(), 64);
  EXPECT_EQ(launches()[1].sms.count(), 48);
}

TEST_F(PlannedLanes, NeedAProofAndSayHowToGetOne) {
  const auto lane_and_warnings = [] {
    Scheduler scheduler;
    const Model first = add_model(scheduler, "first");
    EXPECT_THAT(scheduler.warnings(), IsEmpty());
    const Model second = add_model(scheduler, "second");
    return std::pair(second.lane(), scheduler.warnings());
  };
  const auto doctor_found = [](const LaneProof& proof) {
    save_lane_proof(Scheduler().snapshot().uuid, 13000, proof);
  };
  EXPECT_THAT(lane_and_warnings(),
              testing::Pair(0, ElementsAre(HasSubstr("Run `infill doctor` once"))));
  doctor_found({.kernels = true, .libraries = false});
  EXPECT_THAT(lane_and_warnings(), testing::Pair(0, ElementsAre(HasSubstr("could not prove"))));
  doctor_found({.kernels = true, .libraries = true});
  EXPECT_THAT(lane_and_warnings(), testing::Pair(64, IsEmpty()));
}

TEST_F(PlannedLanes, TakeNoGraphThatGaveOtherOutputsOnALaneInItsWarmUp) {
  Scheduler scheduler({.policy = "partition", .green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant();
  const DeviceBuffer cell(tenant.memory(), sizeof(int));
  const Graph graph = tenant.capture(in_a_row({kernel_that([out = cell.data<int>()](auto& launch) {
                                       *out = static_cast<int>(launch.sms.count());
                                     })}),
                                     {{}, {{cell.data(), sizeof(int)}}});
  tenant.warm_up(graph);
  EXPECT_EQ(*cell.data<int>(), 132);
  std::ignore = scheduler.add_tenant();
  tenant.submit(graph, {{}, std::array<void*, 1>{cell.data()}}).wait();
  EXPECT_EQ(*cell.data<int>(), 132);
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("it gave other outputs there")));
}

TEST_F(PlannedLanes, KeepEveryRequestInOrderWhileTheyMove) {
  std::vector<int> log;
  std::vector<int> expected;
  Function push = push_kernel();
  INFILL_CU(cuFuncLoad, push);
  Scheduler scheduler({.policy = "partition", .green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant();
  const Graph graph = tenant.capture(
      in_a_row({{push, {}, &log, 1}, {push, {.cooperative = true}, &log, 2}, {push, {}, &log, 3}}));
  auto churn = std::async(std::launch::async, [&] {
    for (std::size_t round = 0; round < 20; ++round) {
      for (Tenant& other : scheduler.add_tenants(std::vector<TenantOptions>(1 + (round % 3))))
        other.leave().wait();
    }
  });
  while (churn.wait_for(0s) != std::future_status::ready) {
    tenant.submit(graph);
    tenant.submit(KernelLaunch(push, {}, &log, 4));
    tenant.submit(graph).wait();
    expected.insert(expected.end(), {1, 2, 3, 4, 1, 2, 3});
  }
  churn.get();
  EXPECT_EQ(log, expected);
}

TEST_F(PlannedLanes, HealthNamesATenantThatIsPastSavingAndBatchWorkGoesOn) {
  Scheduler scheduler;
  Tenant web = scheduler.add_tenant({.name = "web", .p99 = 1ms});
  Tenant batch = scheduler.add_tenant();
  Gate request(web);
  const KernelLaunch kernel = plain_kernel("k");
  ASSERT_TRUE(eventually([&] {
    batch.submit(kernel).wait();
    return web.stats().is_past_saving;
  }));
  EXPECT_EQ(scheduler.health().state, Health::State::good);
  EXPECT_THAT(scheduler.health().cause, HasSubstr("\"web\": it is too far behind"));
  EXPECT_THAT(to_json(scheduler.snapshot()), HasSubstr("\"past_saving\":true"));
  const Ticket beside = batch.submit(kernel);
  EXPECT_EQ(batch.stats().lane.segments, batch.stats().requests.accepted);  // It was not held.
  beside.wait();
  request.open();
  request.ticket.wait();
  EXPECT_EQ(scheduler.health().cause, "");
}

}  // namespace
}  // namespace infill::test
