// Tests changes to tenants and their models while they serve.

#include <random>

#include "packer/policy.hpp"
#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

class Reload : public TimedTest {
 protected:
  static TenantOptions profiled(int sms = 0) {
    return {.profile = profile_of(shape(1, 1), 20us, 1, {}, "k"), .sms = sms};
  }
  static Graph forty_kernels(Tenant& tenant) {
    return tenant.capture(in_a_row(std::vector(40, timed_kernel("k", 20us))));
  }
};

TEST_F(Reload, ANewTargetChangesThePriorityAndWhatCountsAsMissed) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch kernel = timed_kernel("k", 10us);
  const auto priority = [&] {
    tenant.submit(kernel).wait();
    return launches().back().priority;
  };
  EXPECT_EQ(priority(), 0);
  tenant.set_p99(1ns);
  EXPECT_EQ(priority(), -5);
  EXPECT_EQ(tenant.stats().target, 1ns);
  tenant.set_p99(std::nullopt);
  EXPECT_EQ(priority(), 0);
  EXPECT_EQ(tenant.stats().missed_targets, 1);

  EXPECT_THAT(error_of([&] { tenant.set_p99(0s); }), HasSubstr("p99 must be positive"));
  EXPECT_THAT(error_of([&] { tenant.set_weight(0); }), HasSubstr("weight must be"));
  tenant.leave().wait();
  EXPECT_THROW(tenant.set_weight(2), ClosedError);
}

TEST_F(Reload, ANewWeightDividesTheTime) {
  Scheduler scheduler;
  std::vector<Tenant> tenants;
  std::vector<KernelLaunch> kernels;
  for (const char* name : {"heavy", "light"}) {
    tenants.push_back(
        scheduler.add_tenant({.profile = profile_of(shape(10'000, 256), 1ms, 1, {}, name)}));
    kernels.push_back(timed_kernel(name, 1ms, {{10'000}, {256}}));
  }
  {
    const Hold hold("heavy");
    test_driver::hold("light");
    for (int i = 0; i < 200; ++i) tenants[i % 2 == 0 ? 0 : 1].submit(kernels[i % 2 == 0 ? 0 : 1]);
    tenants[0].set_weight(9);
  }
  scheduler.shutdown(Pending::drain, forever);
  const std::vector<std::string> names = launched_names();
  EXPECT_GT(std::count(names.begin(), names.begin() + 100, "heavy"), 65);
}

TEST_F(Reload, EveryPolicyFinishesAllRequestsWhileTermsChange) {
  for (const std::string_view policy : policy_names()) {
    Scheduler scheduler({.policy = std::string(policy), .green_lanes = GreenLanes::all});
    std::vector<std::pair<Tenant, Graph>> models;
    for (int i = 0; i < 3; ++i) {
      Tenant tenant = scheduler.add_tenant();
      models.emplace_back(tenant, tenant.capture(in_a_row(std::vector(12, timed_kernel("k", {})))));
    }
    const KernelLaunch kernel = timed_kernel("k", {});
    const std::size_t before = launches().size();
    std::mt19937 random(1);
    for (int i = 0; i < 60; ++i) {
      auto& [tenant, graph] = models[random() % models.size()];
      tenant.submit(graph);
      tenant.submit({kernel, kernel, kernel});
      Tenant& changed = models[random() % models.size()].first;
      changed.set_p99(random() % 2 == 0 ? std::optional(300us * (1 + (random() % 20)))
                                        : std::nullopt);
      changed.set_weight(static_cast<double>(1 + (random() % 4)));
    }
    EXPECT_TRUE(scheduler.shutdown(Pending::drain, forever));
    EXPECT_EQ(launches().size() - before, 60 * 15) << policy;
    EXPECT_THAT(scheduler.warnings(), IsEmpty());
  }
}

TEST_F(Reload, GraphsHaveTheSamePiecesWhateverTheOrderOfJoining) {
  Scheduler scheduler;
  Tenant loose = scheduler.add_tenant({.p99 = 100ms});
  Tenant batch = scheduler.add_tenant(profiled());
  const Graph early = forty_kernels(batch);
  EXPECT_EQ(early.info().pieces, std::vector<std::size_t>(4, 10));
  Tenant tight = scheduler.add_tenant({.p99 = 480us});
  EXPECT_EQ(early.info().pieces, std::vector<std::size_t>(20, 2));
  EXPECT_EQ(forty_kernels(batch).info().pieces, early.info().pieces);
  tight.set_p99(1ms);
  EXPECT_EQ(early.info().pieces, std::vector<std::size_t>(8, 5));
  EXPECT_THAT(launches(), IsEmpty()) << "Cutting runs nothing.";
}

TEST_F(Reload, ABacklogRunsInTheNewPieces) {
  // With green lanes, the policy gives the batch tenant one, whose pieces take longer to rebuild.
  for (const GreenLanes lanes : {GreenLanes::off, GreenLanes::all}) {
    Scheduler scheduler({.green_lanes = lanes});
    std::ignore = scheduler.add_tenant({.p99 = 100ms});
    Tenant batch = scheduler.add_tenant(profiled());
    const Graph graph = forty_kernels(batch);
    Gate gate(batch);
    batch.submit(graph);
    const Ticket last = batch.submit(graph);
    std::ignore = scheduler.add_tenant({.p99 = 480us});
    gate.open();
    last.wait();
    const auto all = launches();
    std::set<std::uint32_t> pieces;
    for (const auto& launch : std::span(all).last(40)) pieces.insert(launch.correlation);
    EXPECT_GE(pieces.size(), 20);
  }
}

TEST_F(Reload, AConfinedTenantKeepsToItsLaneWhileItIsCutAgain) {
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  std::ignore = scheduler.add_tenant({.p99 = 100ms});
  Tenant batch = scheduler.add_tenant(profiled(16));
  const Graph graph = forty_kernels(batch);
  Gate gate(batch);
  for (int i = 0; i < 2; ++i) batch.submit(graph);
  std::ignore = scheduler.add_tenant({.p99 = 480us});
  gate.open();
  batch.submit(graph).wait();
  EXPECT_GE(graph.info().pieces.size(), 20);
  batch.submit(graph).wait();
  ASSERT_EQ(launches().size(), 160);
  for (const auto& launch : launches()) EXPECT_EQ(launch.sms.count(), 16);
}

TEST_F(Reload, AWarmUpTakesNoPlaceInTheQueueAndNeverExpires) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant(
      {.p99 = 1h, .queue = 1, .when_full = WhenFull::refuse, .expire_after = 1ns});
  std::promise<void> entered;
  std::promise<void> submitted;
  auto warming = std::async(std::launch::async, [&] {
    tenant.warm_up([&](Stream) {
      entered.set_value();
      submitted.get_future().wait();
    });
  });
  entered.get_future().wait();
  std::optional<Ticket> client;
  EXPECT_NO_THROW(client = tenant.submit([](Stream) {}, {.expire_after = forever}));
  submitted.set_value();
  tenant.warm_up(forty_kernels(tenant));
  warming.get();
  const TenantStats stats = tenant.stats();
  EXPECT_EQ(stats.requests.accepted, 1);
  EXPECT_EQ(stats.requests.completed, 1);
  EXPECT_EQ(stats.latency.count(), 1);
  EXPECT_EQ(stats.requests.refused + stats.missed_targets, 0);
}

TEST_F(Reload, CuptiIsNotStartedBesideTheTenantsOwnClients) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant();
  for (int i = 0; i < 100; ++i) tenant.submit([](Stream) {});
  tenant.warm_up([](Stream) { EXPECT_FALSE(cupti_is_on()); });
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("could stall")));
}

TEST_F(Reload, ATenantsStreamStaysAndFollowsItsPriority) {
  for (const int sms : {0, 16}) {
    Scheduler scheduler({.green_lanes = GreenLanes::all});
    Tenant tenant = scheduler.add_tenant({.p99 = 100ms, .sms = sms});
    Stream stream = tenant.stream();
    const KernelLaunch kernel = timed_kernel("k", {});
    const auto priority = [&] {
      tenant
          .submit([&](Stream given) {
            EXPECT_EQ(given, stream);
            launch_kernel(kernel, stream);
          })
          .wait();
      return launches().back().priority;
    };
    EXPECT_EQ(priority(), -5);
    std::ignore = scheduler.add_tenant({.p99 = 1ms});
    EXPECT_EQ(priority(), -4);
    test_driver::fail_call("cuStreamSetAttribute", CUDA_ERROR_NOT_SUPPORTED);
    tenant.set_p99(std::nullopt);
    EXPECT_EQ(priority(), -4);
    EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("keeps its old priority")));
    EXPECT_EQ(tenant.stream(), stream);
    tenant.leave().wait();
    INFILL_CU(cuStreamSynchronize, stream);  // An engine may do this as it is destroyed.
  }
}

}  // namespace
}  // namespace infill::test
