#include "model/model_device.hpp"

#include <deque>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "runtime/dispatch/dispatcher.hpp"
#include "test/support/modelled.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

constexpr HostCosts costs;
// The time that the copy of a graph's input or output adds to its stream.
constexpr Duration one_copy = costs.copy_time + costs.stream_gap;

Dispatcher::Completions run_to_end(ModelDevice& device, Dispatcher& dispatcher) {
  Dispatcher::Completions completions;
  while (!dispatcher.idle() && device.now() < 1min) {
    dispatcher.dispatch();
    device.run_until(std::min<Duration>(dispatcher.retry_at(), 1min));
    dispatcher.collect(completions);
  }
  return completions;
}

// Submits each tenant's work `repeats` times at once, and returns the completions.
Dispatcher::Completions run(std::string_view policy, const std::vector<const Modelled*>& tenants,
                            int repeats = 1, const Conditions& conditions = exact) {
  ModelDevice device(h100(), conditions);
  Dispatcher dispatcher(device, make_policy(policy));
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    dispatcher.add_tenant({.target = i == 2 ? std::optional(1ms) : std::nullopt});
  }
  for (int i = 0; i < repeats; ++i) {
    for (TenantId id = 0; id < tenants.size(); ++id) dispatcher.submit(id, tenants[id]->work);
  }
  return run_to_end(device, dispatcher);
}

// Runs one request on a tenant with this lane, and returns when it ends.
Duration time_on_lane(const Modelled& one, SmSpan lane, const Conditions& conditions,
                      std::uint64_t seed = 0, Dispatcher::Tally* tally = nullptr) {
  ModelDevice device(h100(), conditions);
  Dispatcher dispatcher(device, make_policy("partition"));
  device.open_lane(dispatcher.add_tenant({.lane = lane}), lane);
  device.seed(0, seed, 0);
  dispatcher.submit(0, one.work);
  const Duration end = run_to_end(device, dispatcher).at(0).finished;
  if (tally != nullptr) *tally = dispatcher.tally(0);
  return end;
}

Conditions launched_by(Launcher launcher) {
  Conditions conditions = exact;
  conditions.launcher = launcher;
  return conditions;
}

// Returns the mean and the standard deviation.
std::pair<double, double> spread_of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return {mean, std::sqrt((squares / count) - (mean * mean))};
}

Profile random_profile(std::mt19937& random) {
  const auto power = [&](double most) {
    return static_cast<std::uint32_t>(std::pow(most, std::uniform_real_distribution()(random)));
  };
  const Footprint footprint =
      shape(power(30'000), power(1024), 16 + static_cast<int>(power(48)), power(200'000));
  const Duration duration = power(500) * 1us;
  return profile_of(footprint, duration, static_cast<int>(power(6)), 3us,
                    random() % 2 == 0 ? "k" : "sgemm_64x64");
}

TEST(ModelDevice, AloneAWorkloadTakesItsRecordedTime) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    const Modelled one(random_profile(random), LaunchMode::recorded);
    const Duration host =
        costs.decision + costs.worker_handoff + costs.launch_latency + costs.completion_delay;
    ASSERT_EQ(run("streams", {&one}).at(0).finished - host, one.profile.span) << trial;
  }
}

TEST(ModelDevice, ARecordedStepKeepsTheHostsTimeAndAGraphDropsIt) {
  Profile profile = profile_of(shape(8, 128), 100us);
  profile.requests[0].host_time = 900us;
  const Modelled eager(profile, LaunchMode::recorded);
  EXPECT_EQ(eager.time_alone(), 1ms + costs.stream_gap);
  EXPECT_NEAR(Micros(run("streams", {&eager}).at(0).finished).count(), 1000, 15);
  EXPECT_EQ(Modelled(profile, LaunchMode::graph).time_alone(), 100us + costs.stream_gap);
}

TEST(ModelDevice, TimeAloneIsThePeriodOfRequestsLaunchedDirectly) {
  for (const LaunchMode mode : {LaunchMode::graph, LaunchMode::kernels}) {
    for (const Duration duration : {500ns, 40'000ns}) {
      const Modelled one(profile_of(shape(500, 128), duration, 5), mode);
      const auto done = run("streams", {&one}, 3, launched_by(Launcher::threads));
      // Only the event that ends each request is extra, and only where the host sets the pace.
      EXPECT_NEAR(Micros(done[2].finished - done[1].finished).count(),
                  Micros(one.time_alone()).count(), 2.01);
    }
  }
}

TEST(ModelDevice, TheSchedulerCopiesAGraphsInputAndOutput) {
  const Modelled one(profile_of(shape(500, 128), 40us, 5), LaunchMode::graph);
  const auto done = run("streams", {&one}, 3);
  EXPECT_EQ(done[2].finished - done[1].finished, one.time_alone() + (2 * one_copy));
}

TEST(ModelDevice, TheSchedulersThreadPaysForEachCallOfASegment) {
  const Modelled one(profile_of(shape(1, 32), 1us), LaunchMode::graph);
  const auto done = run("streams", {&one}, 10);
  EXPECT_EQ(done[9].finished - done[8].finished,
            costs.decision + (2 * costs.copy_call) + costs.launch_call + costs.event_call);
}

TEST(ModelDevice, TheEndOfLongWorkWaitsForThePollersNap) {
  const auto lateness = [](Duration length) {
    const Modelled one(profile_of(shape(1, 32), length), LaunchMode::kernels);
    return run("streams", {&one}).at(0).finished - length;
  };
  EXPECT_LT(lateness(4ms), 10us);
  EXPECT_EQ(lateness(20ms), 100us + costs.completion_delay);
}

TEST(ModelDevice, ThreadsOfOneProcessShareLocksAndProcessesDoNot) {
  const Modelled eager(profile_of(shape(8, 128), 3us, 100, 9us), LaunchMode::recorded);
  const auto speed_of_eight = [&](Launcher launcher) {
    const auto done = run("streams", std::vector(8, &eager), 1, launched_by(launcher));
    return 8 * Micros(eager.time_alone()) / done.back().finished;
  };
  EXPECT_NEAR(speed_of_eight(Launcher::scheduler), 2, 0.1);
  EXPECT_GT(speed_of_eight(Launcher::processes), 7.5);
}

TEST(ModelDevice, OverlappingKernelsKeepTheirRequestsLength) {
  const Modelled one(profile_of(shape(8, 128), 40us, 2, -10us), LaunchMode::graph);
  EXPECT_EQ(one.time_alone(), 70us + costs.graph_gap + costs.stream_gap);
}

TEST(ModelDevice, CopiesQueueOnOneEngineForEachDirection) {
  const auto copying = [](StepKind kind) {
    Profile profile = profile_of(shape(1, 32), 1us);
    profile.requests[0].steps = {{.kind = kind, .duration = 1ms}};
    return profile;
  };
  const Modelled upload(copying(StepKind::upload), LaunchMode::graph);
  const Modelled download(copying(StepKind::download), LaunchMode::graph);
  EXPECT_GT(run("streams", {&upload, &upload})[1].finished, 2ms);
  EXPECT_LT(run("streams", {&upload, &download})[1].finished, 1100us);
}

TEST(ModelDevice, AStreamBeyondTheConnectionsWaitsForOne) {
  const Modelled one(profile_of(shape(1, 32), 1ms), LaunchMode::kernels);
  const auto done = run("streams", std::vector(33, &one));
  EXPECT_LT(done.at(31).finished, 1200us);
  EXPECT_GT(done.at(32).finished, 2ms);
}

TEST(ModelDevice, ChargesForEachChangeOfLane) {
  Profile profile = profile_of(shape(8, 1024), 20us, 3);
  // This kernel could hang on the narrow lane, so it runs on the whole device.
  profile.kernels.push_back(profile_of(shape(132, 1024), 20us).kernels[0]);
  profile.requests[0].steps[1].kernel = 1;
  const auto time_with = [&](SmSpan lane) {
    Dispatcher::Tally tally;
    const Duration time = time_on_lane(
        Modelled(profile, LaunchMode::graph, {.lane_sms = lane.count}), lane, exact, 0, &tally);
    EXPECT_EQ(tally.narrow, lane.count > 0 ? 2 : 0);
    return time;
  };
  EXPECT_EQ(time_with({0, 16}) - time_with({}), 2 * (costs.lane_gap - costs.graph_gap));
}

TEST(ModelDevice, AsOnACardOnlyAGraphsKernelsWhoseClustersFitMayUseALane) {
  const auto may_use_lane = [](const std::string& name, Dim3 cluster, StepKind kind) {
    Footprint footprint = shape(16, 128);
    footprint.cluster = cluster;
    Profile profile = profile_of(footprint, 20us, 1, {}, name);
    profile.requests[0].steps[0].kind = kind;
    return may_narrow(Modelled(profile, LaunchMode::graph).work.steps, 64);
  };
  EXPECT_TRUE(may_use_lane("k", {}, StepKind::kernel));
  EXPECT_TRUE(may_use_lane("k", {8}, StepKind::kernel));
  EXPECT_FALSE(may_use_lane("k", {16}, StepKind::kernel));
  EXPECT_FALSE(may_use_lane("k", {}, StepKind::memset));
}

TEST(ModelDevice, EachLaunchHasSeededNoiseAroundItsTime) {
  const Modelled one(profile_of(shape(8, 128), 1ms), LaunchMode::kernels);
  const Micros quiet = time_on_lane(one, {}, exact);
  std::vector<double> errors;
  errors.reserve(400);
  for (std::uint64_t seed = 0; seed < 400; ++seed)
    errors.push_back((time_on_lane(one, {}, {}, seed) - quiet) / 1ms);
  const auto [mean, deviation] = spread_of(errors);
  EXPECT_NEAR(mean, 0, 0.003);
  EXPECT_NEAR(deviation, Conditions().time_noise, 0.002);
  EXPECT_EQ(time_on_lane(one, {}, {}, 7), time_on_lane(one, {}, {}, 7));
}

// Returns the logarithm of a kernel's true time on 32 SMs over the time that its curve gives. The
// curve says that the kernel is `slowdown` times slower there.
double error_on_lane(std::uint32_t blocks, double slowdown, Source source = Source::predicted) {
  Profile profile = profile_of(shape(blocks, 256), 1ms, 1, {}, "sgemm");
  profile.kernels[0].scaling.source = source;
  profile.kernels[0].scaling.points = {{32, slowdown * 1ms}, {profile.gpu.sms, 1ms}};
  const Modelled one(profile, LaunchMode::kernels);
  return std::log(Micros(time_on_lane(one, {0, 32}, {.time_noise = 0})) /
                  time_on_lane(one, {0, 32}, exact));
}

TEST(ModelDevice, NoErrorTakesAKernelPastEitherLimitOfACurve) {
  for (std::uint32_t blocks = 5000; blocks < 5050; ++blocks) {
    EXPECT_LE(std::abs(error_on_lane(blocks, 1.05)), std::log(1.051));
    EXPECT_LE(std::abs(error_on_lane(blocks, 4)), std::log(132.1 / 32 / 4));
  }
}

TEST(ModelDevice, EachPredictedCurveHasAnErrorOfItsOwnAndAMeasuredOneHasNone) {
  std::vector<double> errors;
  for (std::uint32_t blocks = 5000; blocks < 5200; ++blocks)
    errors.push_back(error_on_lane(blocks, 2));
  const auto [mean, deviation] = spread_of(errors);
  EXPECT_NEAR(mean, 0, 0.04);
  EXPECT_NEAR(deviation, Conditions().curve_noise, 0.03);
  EXPECT_EQ(error_on_lane(5000, 2, Source::measured), 0);
}

// Runs 40 requests one after another, and returns the time that the next is expected to take.
double learned_us(Modelled& one) {
  ModelDevice device(h100(), exact);
  Dispatcher dispatcher(device, make_policy("streams"));
  dispatcher.add_tenant({});
  for (int request = 0; request < 40; ++request) {
    dispatcher.submit(0, one.tenant.describe(0));
    run_to_end(device, dispatcher);
    one.tenant.release();
  }
  return Micros(total_time(one.tenant.describe(0).steps)).count();
}

TEST(ModelTenant, AProfileErrorMisleadsThePackerUntilTheLearnerCorrectsIt) {
  for (const LaunchMode mode : {LaunchMode::graph, LaunchMode::kernels, LaunchMode::recorded}) {
    const Profile profile = profile_of(shape(500, 128), 1200us);
    Modelled wrong(profile, mode, {}, {.profile_error = 0.2});
    EXPECT_EQ(wrong.time_alone(), Modelled(profile, mode).time_alone());
    EXPECT_NEAR(Micros(wrong.work.steps[0].duration).count(), 1000, 0.1);
    EXPECT_NEAR(learned_us(wrong), 1200, 20);
  }
}

TEST(ModelTenant, UnprofiledWorkIsUnknownUntilItHasRun) {
  for (const LaunchMode mode : {LaunchMode::graph, LaunchMode::kernels, LaunchMode::recorded}) {
    Modelled unknown(profile_of(shape(8, 128), 300us, 4), mode, {}, {.is_profiled = false});
    EXPECT_FALSE(unknown.work.steps[0].known);
    EXPECT_NEAR(learned_us(unknown), 1200, 25);
  }
}

TEST(ModelTenant, AGraphKnowsEachNodesTimeAndLaunchesOnlyTheirKernelsMean) {
  Profile profile = profile_of(shape(8, 128), 100us, 2);
  profile.requests[0].steps[0].duration = 50us;
  profile.requests[0].steps[1].duration = 150us;
  EXPECT_EQ(Modelled(profile, LaunchMode::graph).work.steps[0].nodes()[0].duration, 50us);
  EXPECT_EQ(Modelled(profile, LaunchMode::kernels).work.steps[0].duration, 100us);
}

TEST(Dispatcher, EndsEveryRequestOfRandomMixesNoSoonerThanItsKernelsAllow) {
  std::mt19937 random(2);
  constexpr int repeats = 3;
  for (int trial = 0; trial < 25; ++trial) {
    std::deque<Modelled> owned;
    std::vector<const Modelled*> tenants;
    for (auto count = 1 + (random() % 5); count > 0; --count) {
      Profile profile = random_profile(random);
      tenants.push_back(
          &owned.emplace_back(std::move(profile), static_cast<LaunchMode>(random() % 3)));
    }
    for (const std::string_view policy : policy_names()) {
      std::vector<int> ended(tenants.size());
      for (const auto& done : run(policy, tenants, repeats)) {
        ASSERT_GE(done.finished, ++ended[done.tenant] * owned[done.tenant].profile.kernel_time())
            << policy << trial;
      }
      ASSERT_EQ(ended, std::vector(tenants.size(), repeats)) << policy << trial;
    }
  }
}

}  // namespace
}  // namespace infill::test
