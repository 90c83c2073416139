// Tests green lanes and elastic kernels: on which SMs each launch runs, and with what geometry.

#include "runtime/cuda/handles.hpp"
#include "runtime/dispatch/lane_proof.hpp"
#include "test/support/runtime_fixture.hpp"
#include "test/support/test_cupti.hpp"

namespace infill::test {
namespace {

class Lanes : public DriverTest {
 protected:
  // Saves a lane proof, as `infill doctor` would for that CUDA version.
  static void doctor_found(const LaneProof& proof, int version = 13000) {
    save_lane_proof(Scheduler().snapshot().uuid, version, proof);
  }

  /// Runs the work, and returns the number of SMs that its last launch was given.
  template <class Work>
  static std::size_t sms_of(Tenant& tenant, const Work& work) {
    tenant.submit(work).wait();
    return launches().back().sms.count();
  }

  static Closure closure() {
    return [](Stream stream) { launch_kernel(plain_kernel("library"), stream); };
  }
};

TEST_F(Lanes, PlansWithWhatWasGrantedAndShowsBoth) {
  test_driver::withhold_sms(132 - 114);
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.name = "wide", .sms = 120});
  EXPECT_EQ(tenant.stats().lane.sms_asked, 120);
  EXPECT_EQ(tenant.stats().lane.sms_granted, 114);
  EXPECT_EQ(tenant.stats().lane.fallback_reason, "");
  EXPECT_THAT(scheduler.warnings(),
              ElementsAre(HasSubstr("asked for 120 SMs and was granted 114")));
  // Two of these blocks fill an SM.
  EXPECT_EQ(sms_of(tenant, plain_kernel("k", {{2 * 114}, {1024}})), 114);
  EXPECT_EQ(sms_of(tenant, plain_kernel("k", {{2 * 120}, {1024}})), 132);
  EXPECT_EQ(tenant.stats().lane.narrow_segments, 1);
}

TEST_F(Lanes, GiveWayToPriorityStreamsWhenASplitGrantsNoGroup) {
  for (const int left : {0, 4}) {
    test_driver::withhold_sms(132 - left);
    Scheduler scheduler({.green_lanes = GreenLanes::all});
    Tenant own = scheduler.add_tenant({.p99 = 1s, .sms = 16});
    Tenant partitioned = scheduler.add_tenant({.profile = profile_of(shape(10'000, 256), 1s)});
    EXPECT_EQ(sms_of(own, plain_kernel("k")), 132);
    EXPECT_EQ(sms_of(partitioned, plain_kernel("k")), 132);
    EXPECT_THAT(scheduler.warnings(),
                ElementsAre(HasSubstr("granted no group"), HasSubstr("granted no group")));
  }
}

TEST_F(Lanes, WarnThatAnMpsPercentageCanWidenThem) {
  const ScopedVariable percentage("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "50");
  Scheduler scheduler;
  std::ignore = scheduler.add_tenant();
  EXPECT_THAT(scheduler.warnings(), IsEmpty());
  std::ignore = scheduler.add_tenant({.sms = 16});
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("its lane of 16 SMs may run on more")));
}

TEST_F(Lanes, AreDisjointAndGoBackWhenTheirTenantsLeave) {
  Scheduler scheduler;
  std::vector<Tenant> tenants;
  test_driver::SmSet used;
  for (const int sms : {12, 16, 100}) {
    tenants.push_back(scheduler.add_tenant({.p99 = 1s, .sms = sms}));
    EXPECT_EQ(sms_of(tenants.back(), plain_kernel("k")), std::max(16, sms));
    EXPECT_EQ(launches().back().priority, -5);
    EXPECT_TRUE((used & launches().back().sms).none());
    used |= launches().back().sms;
  }
  Tenant late = scheduler.add_tenant({.sms = 8});
  EXPECT_EQ(sms_of(late, plain_kernel("k")), 132);
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("lanes have all the SMs")));
  tenants[1].leave().wait();
  Tenant successor = scheduler.add_tenant({.sms = 16});
  successor.submit(plain_kernel("k")).wait();
  EXPECT_EQ(launches().back().sms, launches()[1].sms);
}

TEST_F(Lanes, PartitionSplitsTheDeviceAmongTenantsThatJoinTogether) {
  Scheduler scheduler({.policy = "partition:split=12/4"});
  std::vector<Tenant> tenants = scheduler.add_tenants(std::vector<TenantOptions>(2));
  EXPECT_EQ(sms_of(tenants[0], plain_kernel("k")), 96);
  EXPECT_EQ(sms_of(tenants[1], plain_kernel("k")), 36);
  EXPECT_TRUE((launches()[0].sms & launches()[1].sms).none());
  EXPECT_EQ(sms_of(tenants[1], closure()), 132);
}

TEST_F(Lanes, FallBackToPriorityStreamsAndSayWhy) {
  const auto fall_back = [](GreenLanes green_lanes) {
    Scheduler scheduler({.green_lanes = green_lanes});
    Tenant tenant = scheduler.add_tenant({.p99 = 1s, .sms = 16});
    EXPECT_EQ(sms_of(tenant, plain_kernel("k")), 132);
    EXPECT_EQ(launches().back().priority, -5);
    EXPECT_EQ(tenant.stats().lane.sms_granted, 0);
    EXPECT_EQ(tenant.stats().lane.fallback_reason, scheduler.warnings().at(0));
    return scheduler.warnings().at(0);
  };
  EXPECT_THAT(fall_back(GreenLanes::off), HasSubstr("turned off"));
  test_driver::fail_call("cuGreenCtxCreate", CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_THAT(fall_back(GreenLanes::all), HasSubstr("cuGreenCtxCreate"));
  doctor_found({.kernels = false});
  EXPECT_THAT(fall_back(GreenLanes::proved), HasSubstr("infill doctor"));
}

TEST_F(Lanes, SayWhyAGraphFellBackToTheWholeDevice) {
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  const KernelLaunch kernel = plain_kernel("k");
  tenant.prepare(kernel);
  const auto capture = [&] {
    return tenant.capture([&](Stream stream) { launch_kernel(kernel, stream); });
  };
  EXPECT_EQ(sms_of(tenant, capture()), 8);
  EXPECT_EQ(tenant.stats().lane.fallback_reason, "");
  // The first call begins the user's capture, and the second one the rebuild for the lane.
  test_driver::fail_call("cuStreamBeginCapture", CUDA_ERROR_NOT_SUPPORTED, 1);
  EXPECT_EQ(sms_of(tenant, capture()), 132);
  EXPECT_THAT(tenant.stats().lane.fallback_reason, HasSubstr("cuStreamBeginCapture failed"));
}

TEST_F(Lanes, TakeLibraryWorkOnlyByOptInOrAfterAProof) {
  const auto sms_of_a_closure = [](GreenLanes green_lanes) {
    Scheduler scheduler({.green_lanes = green_lanes});
    Tenant tenant = scheduler.add_tenant({.sms = 16});
    return sms_of(tenant, closure());
  };
  EXPECT_EQ(sms_of_a_closure(GreenLanes::proved), 132);
  EXPECT_EQ(sms_of_a_closure(GreenLanes::all), 16);
  doctor_found({.kernels = true, .libraries = true}, 12090);
  EXPECT_EQ(sms_of_a_closure(GreenLanes::proved), 132);
  doctor_found({.kernels = true, .libraries = true});
  EXPECT_EQ(sms_of_a_closure(GreenLanes::proved), 16);
}

TEST_F(Lanes, TakeNoKernelThatCouldHangThere) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  const auto sms = [&](const Geometry& geometry, unsigned compiled_cluster = 0) {
    const std::size_t count = sms_of(
        tenant, KernelLaunch(define_kernel({.name = "k", .cluster = compiled_cluster}), geometry));
    EXPECT_EQ(launches().back().geometry.grid, geometry.grid);
    EXPECT_EQ(launches().back().geometry.cooperative, geometry.cooperative);
    return count;
  };
  EXPECT_EQ(sms({{16}, {1024}}), 8);    // All blocks fit on the lane at once.
  EXPECT_EQ(sms({{17}, {1024}}), 132);  // All blocks fit at once only on the whole device.
  EXPECT_EQ(sms({{265}, {1024}}), 8);   // The blocks do not fit at once even on the device.
  EXPECT_EQ(sms({.cooperative = true}), 132);
  EXPECT_EQ(sms({.grid = {8}, .block = {32}, .cluster = {8}}), 8);
  EXPECT_EQ(sms({.grid = {16}, .block = {32}, .cluster = {16}}), 132);
  EXPECT_EQ(sms({.grid = {16}, .block = {32}}, 16), 132);
}

TEST_F(Lanes, TakeAGraphsClustersOnlyIfTheDriverFindsRoomForThem) {
  Scheduler scheduler({.green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  for (const unsigned blocks : {8U, 16U}) {
    const KernelLaunch kernel =
        plain_kernel("k", {.grid = {blocks}, .block = {32}, .cluster = {blocks}});
    tenant.prepare(kernel);
    EXPECT_EQ(sms_of(tenant, tenant.capture([&](Stream stream) { launch_kernel(kernel, stream); })),
              blocks == 8 ? 8 : 132);
    EXPECT_EQ(launches().back().geometry.cluster, Dim3{blocks});
  }
}

TEST_F(Lanes, KeepATenantsOrderAcrossThem) {
  std::vector<int> log;
  std::vector<int> expected;
  Function push = push_kernel();
  Scheduler scheduler({.policy = "streams"});
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  {
    const Hold hold("push");  // The hold keeps all the requests in flight together.
    for (int i = 0; i < 60; ++i) {
      const KernelLaunch kernel(push, {.cooperative = i % 3 == 1}, &log, i);
      if (i % 3 == 2) {
        tenant.submit([=](Stream stream) { launch_kernel(kernel, stream); });
      } else {
        tenant.submit(kernel);
      }
      expected.push_back(i);
    }
    ASSERT_TRUE(eventually([] { return launches().size() == 60; }));
  }
  tenant.leave().wait();
  EXPECT_EQ(log, expected);
  EXPECT_EQ(tenant.stats().lane.narrow_segments, 20);
}

TEST_F(Lanes, AreLeftAloneWhileAClosureCallsOnThem) {
  Scheduler scheduler({.policy = "streams", .green_lanes = GreenLanes::all});
  Tenant tenant = scheduler.add_tenant({.sms = 8});
  Tenant other = scheduler.add_tenant();
  const Hold hold("earlier");
  const Ticket earlier = tenant.submit(plain_kernel("earlier"));
  const Ticket ticket = tenant.submit([&](Stream) {
    EXPECT_TRUE(earlier.wait_for(forever));
    const std::int64_t calls = test_driver::counts().green_calls;
    tenant.submit(plain_kernel("later"));
    // Adding a target moves `tenant` to another priority, and the requests make the dispatcher
    // poll.
    std::ignore = scheduler.add_tenant({.p99 = 1ms});
    for (int i = 0; i < 10; ++i) other.submit(plain_kernel("k")).wait();
    EXPECT_EQ(test_driver::counts().green_calls, calls);
  });
  EXPECT_FALSE(ticket.wait_for(2ms));
  test_driver::release("earlier");
  ticket.wait();
}

TEST_F(Lanes, OnlyAnElasticKernelChangesItsGeometry) {
  constexpr std::int64_t items = 10'000'000;
  const Geometry natural{{39'063}, {256}, 1024};
  Function function = define_kernel({"stretchy"});
  const KernelLaunch elastic = KernelLaunch::elastic(function, {items, 256, 4});
  Scheduler scheduler;
  Tenant neighbour = scheduler.add_tenant(
      {.profile = profile_of(shape(39'063, 256, 32, 1024), 1h, 1, {}, "resident")});
  const TenantOptions options{.profile =
                                  profile_of(shape(39'063, 256, 32, 1024), 1s, 1, {}, "stretchy")};
  Tenant tenant = scheduler.add_tenant(options);

  tenant.submit(elastic).wait();
  EXPECT_EQ(launches().back().geometry, natural);
  const Hold hold("resident");
  neighbour.submit(KernelLaunch::elastic(define_kernel({"resident"}), {items, 256, 4}));
  tenant.submit(elastic).wait();
  EXPECT_LT(launches().back().geometry.grid.count(), 132 * 8);  // That many would fill every SM.
  EXPECT_EQ(tenant.stats().lane.shrunk_segments, 1);

  tenant.submit(KernelLaunch(function, natural)).wait();
  EXPECT_EQ(launches().back().geometry, natural);
}

}  // namespace
}  // namespace infill::test
