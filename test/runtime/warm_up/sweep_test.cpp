// Tests the sweep of a user's kernels and graphs. Their kernels here spend time on the CPU by their
// geometry and their SMs, in steps far wider than a busy machine's noise.

#include <atomic>
#include <map>
#include <thread>

#include <infill/recorder.hpp>

#include "profiler/profile/profile_file.hpp"
#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

using test_driver::Launch;
using testing::Contains;

class Sweeps : public TimedTest {
 protected:
  static constexpr std::int64_t items = std::int64_t{1} << 24;

  /// Returns a function that takes about 10 ms where `is_slow`, and else next to nothing. It notes
  /// its launches, since a sweep makes more than the test driver's log keeps.
  Function slow_where(const std::string& name, std::function<bool(const Launch&)> is_slow = {}) {
    std::atomic<std::size_t>& fewest = fewest_sms[name];
    fewest = std::numeric_limits<std::size_t>::max();
    return define_kernel(
        {.name = name, .body = [&fewest, is_slow = std::move(is_slow)](const Launch& launch, auto) {
           fewest = std::min(fewest.load(), launch.sms.count());
           if (is_slow && is_slow(launch)) std::this_thread::sleep_for(10ms);
         }});
  }

  static std::int64_t threads_of(const Launch& launch) {
    return launch.geometry.grid.count() * launch.geometry.block.count();
  }

  /// Runs the tenant's `kernel` once, beside a neighbour of one warp.
  static void run_beside_a_neighbour(Scheduler& scheduler, Tenant& tenant,
                                     const KernelLaunch& kernel) {
    Tenant neighbour =
        scheduler.add_tenant({.profile = profile_of(shape(1, 32), 1s, 1, {}, "idle")});
    test_driver::hold("idle");
    const Ticket idle = neighbour.submit(plain_kernel("idle", {{1}, {32}}));
    tenant.submit(kernel).wait();
    test_driver::release("idle");
    idle.wait();
    neighbour.leave().wait();
  }

  std::map<std::string, std::atomic<std::size_t>> fewest_sms;
  SchedulerOptions options{.green_lanes = GreenLanes::all};
};

TEST_F(Sweeps, TimeAnElasticKernelAtEachGeometryAndGiveAProfileThatCanBeSaved) {
  Scheduler scheduler(options);
  Tenant tenant = scheduler.add_tenant();
  constexpr std::int64_t enough = std::int64_t{132} * 512;
  const Function function =
      slow_where("scale", [](const Launch& launch) { return threads_of(launch) < enough; });
  const Profile profile = tenant.sweep(KernelLaunch::elastic(function, {items}), {.sms = false});

  ASSERT_EQ(profile.kernels.size(), 1);
  EXPECT_EQ(profile.kernels[0].name, "scale");
  EXPECT_EQ(profile.kernels[0].footprint.grid.count(), items / 256);
  const GeometryCurve curve = profile.kernels[0].elastic.value_or(GeometryCurve{});
  ASSERT_GE(curve.points.size(), 4);
  for (const GeometryPoint& point : curve.points)
    EXPECT_EQ(point.duration > 20 * curve.points.back().duration, point.total_threads() < enough)
        << point.blocks;
  EXPECT_EQ(profile.source, Source::estimated);
  EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("test driver")));
  EXPECT_EQ(tenant.profile(), profile);
  EXPECT_EQ(parse_profile(serialize_profile(profile)).kernels[0].elastic,
            profile.kernels[0].elastic);
  EXPECT_EQ(tenant.stats().requests.accepted, 0);
  EXPECT_EQ(fewest_sms["scale"], test_driver::sm_count);
}

TEST_F(Sweeps, GiveAnElasticKernelItsSharedMemoryAtEachBlockSize) {
  Scheduler scheduler(options);
  std::atomic<int> wrong = 0;
  const Function function = slow_where("tiled", [&](const Launch& launch) {
    wrong += launch.geometry.dynamic_shared == 8 * launch.geometry.block.count() ? 0 : 1;
    return false;
  });
  const Profile profile = scheduler.add_tenant().sweep(
      KernelLaunch::elastic(function, {.items = 500, .shared_per_thread = 8}),
      {.sms = false, .exhaustive = true});
  EXPECT_GT(profile.kernels[0].elastic.value_or(GeometryCurve{}).exhaustive.size(), 1);
  EXPECT_EQ(wrong, 0);
}

TEST_F(Sweeps, TimeAnyKernelOnFewerSmsButNeverWhereItCouldHang) {
  Scheduler scheduler(options);
  const auto is_slow = [](const Launch& launch) { return launch.sms.count() < 40; };
  // An SM holds two of these blocks, so 120 of them are all resident only on 60 SMs or more.
  const Profile profile = scheduler.add_tenant().sweep(std::array{
      KernelLaunch(slow_where("waves", is_slow), {{5000}, {1024}}),
      KernelLaunch(slow_where("resident"), {{120}, {1024}}),
      KernelLaunch(slow_where("cooperative"), {.grid = {4}, .block = {32}, .cooperative = true})});

  EXPECT_THAT(profile.warnings, ElementsAre(HasSubstr("test driver")));
  const std::vector<ScalingPoint>& points = profile.kernels.at(0).scaling.points;
  EXPECT_EQ(points.front().sms, 8);
  for (const auto& [sms, time] : points)
    EXPECT_EQ(time > 20 * points.back().duration, sms < 40) << sms;
  EXPECT_THAT(fewest_sms["resident"].load(), testing::AllOf(testing::Ge(60), testing::Lt(132)));
  EXPECT_EQ(fewest_sms["cooperative"], test_driver::sm_count);
  EXPECT_EQ(profile.kernels.at(2).scaling.source, Source::predicted);
}

TEST_F(Sweeps, UseNoGreenContextWhenLanesAreOff) {
  Scheduler scheduler({.green_lanes = GreenLanes::off});
  std::ignore = scheduler.add_tenant().sweep(plain_kernel("k", {{5000}, {256}}));
  EXPECT_EQ(test_driver::counts().green_calls, 0);
}

TEST_F(Sweeps, TakeEachLaunchsTimeFromCuptiOrElseFromTheHostWithAWarning) {
  Scheduler scheduler(options);
  Tenant tenant = scheduler.add_tenant();
  const std::array request = {timed_kernel("k", 200us), timed_kernel("k", 600us)};
  const Profile recorded = tenant.sweep(request, {.sms = false});
  ASSERT_EQ(recorded.kernels.size(), 1);
  EXPECT_EQ(recorded.requests[0].steps.at(1).duration, 600us);

  const Recorder other_profiler;
  const Profile timed = tenant.sweep(request, {.sms = false});
  EXPECT_THAT(timed.warnings, Contains(HasSubstr("without CUPTI")));
  EXPECT_GE(timed.kernels[0].mean(), 390us);
}

TEST_F(Sweeps, RefuseWhatASubmitWould) {
  Scheduler scheduler(options);
  Tenant tenant = scheduler.add_tenant();
  EXPECT_THROW(std::ignore = tenant.sweep(std::span<const KernelLaunch>()), InputError);
  EXPECT_THROW(std::ignore = tenant.sweep(KernelLaunch::elastic(define_kernel({"k"}), {0})),
               InputError);
  EXPECT_THROW(std::ignore = tenant.sweep(KernelLaunch(define_kernel({"k"}), {}, 1)), InputError);
  EXPECT_THAT(launches(), IsEmpty());
}

TEST_F(Sweeps, AWarmUpRunsKernelsOnceUnlessItMaySweep) {
  Scheduler scheduler(options);
  Tenant tenant = scheduler.add_tenant();
  const KernelLaunch kernel = timed_kernel("k", 700us);
  tenant.warm_up(kernel);
  EXPECT_EQ(launches().size(), 1);
  EXPECT_EQ(tenant.expected_time(kernel), 700us);
}

TEST_F(Sweeps, ATenantUsesThoseOfItsWarmUpAndOfItsProfileButNotItsPlainOnes) {
  Scheduler scheduler({.green_lanes = GreenLanes::off});
  std::atomic<std::int64_t> blocks = 0;
  const auto note_blocks = [&](const Launch& launch, auto) {
    blocks = launch.geometry.grid.count();
  };
  const KernelLaunch kernel = KernelLaunch::elastic(
      define_kernel({.name = "k", .body = note_blocks, .duration = 2ms}), {items});
  const auto is_shrunk = [&](Tenant tenant) {
    run_beside_a_neighbour(scheduler, tenant, kernel);
    return blocks < items / 256;
  };
  Tenant plain = scheduler.add_tenant();
  const Profile profile = plain.sweep(kernel);
  Tenant warmed = scheduler.add_tenant();
  warmed.warm_up(kernel, {.sweep = true});
  EXPECT_EQ(plain.expected_time(kernel), std::nullopt);
  EXPECT_EQ(warmed.expected_time(kernel), 2ms);
  EXPECT_TRUE(warmed.profile().value_or(Profile{}).kernels.at(0).elastic);
  EXPECT_FALSE(is_shrunk(plain));
  EXPECT_TRUE(is_shrunk(warmed));
  EXPECT_TRUE(is_shrunk(scheduler.add_tenant({.profile = profile})));
}

TEST_F(Sweeps, RunAGraphOnlyWholeAndGiveEachKernelTheCurveOfItsPiece) {
  Scheduler scheduler(options);
  Tenant tenant = scheduler.add_tenant();
  const auto needs = [](const std::string& name, std::size_t sms) {
    const Function function = define_kernel({.name = name,
                                             .body =
                                                 [=](const Launch& launch, auto) {
                                                   if (launch.sms.count() < sms)
                                                     std::this_thread::sleep_for(40ms);
                                                 },
                                             .duration = 1ms});
    INFILL_CU(cuFuncLoad, function);
    return KernelLaunch(function, {{5000}, {256}});
  };
  const Graph graph = tenant.capture(in_a_row({needs("wide", 40), needs("narrow", 12)}));
  const Profile profile = tenant.sweep(graph);
  for (const auto& [index, sms] : {std::pair(0U, 40), {1U, 12}}) {
    const std::vector<ScalingPoint>& points = profile.kernels.at(index).scaling.points;
    EXPECT_EQ(points.size(), 9);
    for (const ScalingPoint& point : points)
      EXPECT_EQ(point.duration > 20ms, point.sms < sms) << point.sms;
  }
  const std::vector<Launch> all = launches();
  EXPECT_LE(all.size(), 2 * 100);
  for (std::size_t i = 0; i < all.size(); ++i)
    ASSERT_EQ(all[i].kernel.name, i % 2 == 0 ? "wide" : "narrow");
}

TEST_F(Sweeps, KeepAGraphOffGreenContextsWithoutTheProofAndSaySo) {
  Scheduler scheduler;
  Tenant tenant = scheduler.add_tenant({.name = "model"});
  tenant.warm_up(tenant.capture(in_a_row({timed_kernel("k", 50us, {{5000}, {256}})})),
                 {.sweep = true});
  EXPECT_EQ(test_driver::counts().green_calls, 0);
  EXPECT_THAT(scheduler.warnings(),
              Contains(HasSubstr("\"model\": its curve over SMs is predicted")));
}

}  // namespace
}  // namespace infill::test
