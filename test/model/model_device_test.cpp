#include "model/model_device.hpp"

#include <random>

#include <gtest/gtest.h>

#include "runtime/dispatch/dispatcher.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

constexpr HostCosts costs;

// Submits each tenant's work `repeats` times at once, and returns the completions.
std::vector<Dispatcher::Completion> run(
    std::string_view policy, const std::vector<std::shared_ptr<const ModelWork>>& tenants,
    int repeats = 1) {
  ModelDevice device(h100());
  Dispatcher dispatcher(device, make_policy(policy));
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    dispatcher.add_tenant({.target = i == 2 ? std::optional(1ms) : std::nullopt});
  }
  for (int i = 0; i < repeats; ++i) {
    for (TenantId id = 0; id < tenants.size(); ++id) dispatcher.submit(id, *tenants[id]);
  }
  std::vector<Dispatcher::Completion> completions;
  while (!dispatcher.idle() && device.now() < 1min) {
    dispatcher.dispatch();
    device.run_until(std::min<Duration>(dispatcher.retry_at(), 1min));
    dispatcher.collect(completions);
  }
  return completions;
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
    const Profile profile = random_profile(random);
    const auto done = run("streams", model_work(profile, LaunchMode::recorded));
    const Duration host = costs.worker_handoff + costs.launch_latency + costs.completion_delay;
    ASSERT_EQ(done.at(0).finished - host, profile.span) << trial;
  }
}

TEST(ModelDevice, TimeAloneIsThePeriodOfRequestsBackToBack) {
  for (const LaunchMode mode : {LaunchMode::graph, LaunchMode::kernels}) {
    for (const Duration duration : {500ns, 40'000ns}) {
      const auto work = model_work(profile_of(shape(500, 128), duration, 5), mode);
      const auto done = run("streams", work, 3);
      EXPECT_NEAR(Micros(done[2].finished - done[1].finished).count(),
                  Micros(work[0]->time_alone).count(), 1.01);
    }
  }
}

TEST(ModelDevice, OverlappingKernelsKeepTheirRequestsLength) {
  const auto work = model_work(profile_of(shape(8, 128), 40us, 2, -10us), LaunchMode::graph);
  EXPECT_EQ(work[0]->time_alone, 70us + costs.graph_gap + costs.stream_gap);
}

TEST(ModelDevice, CopiesQueueOnOneEngineForEachDirection) {
  const auto copying = [](StepKind kind) {
    Profile profile = profile_of(shape(1, 32), 1us);
    profile.requests[0].steps = {{.kind = kind, .duration = 1ms}};
    return model_work(profile, LaunchMode::graph)[0];
  };
  EXPECT_GT(run("streams", {copying(StepKind::upload), copying(StepKind::upload)})[1].finished,
            2ms);
  EXPECT_LT(run("streams", {copying(StepKind::upload), copying(StepKind::download)})[1].finished,
            1100us);
}

TEST(ModelDevice, AStreamBeyondTheConnectionsWaitsForOne) {
  const auto work = model_work(profile_of(shape(1, 32), 1ms), LaunchMode::graph)[0];
  const auto done = run("streams", std::vector(33, work));
  EXPECT_LT(done.at(31).finished, 1200us);
  EXPECT_GT(done.at(32).finished, 2ms);
}

TEST(ModelDevice, ChargesForEachChangeOfLane) {
  Profile profile = profile_of(shape(8, 1024), 20us, 3);
  // This kernel could hang on the narrow lane, so it runs on the whole device.
  profile.kernels.push_back(profile_of(shape(132, 1024), 20us).kernels[0]);
  profile.requests[0].steps[1].kernel = 1;
  const auto time_with = [&](SmSpan lane) {
    const auto work = model_work(profile, LaunchMode::graph, {.lane_sms = lane.count})[0];
    ModelDevice device(h100());
    Dispatcher dispatcher(device, make_policy("partition"));
    device.open_lane(dispatcher.add_tenant({.lane = lane}), lane);
    dispatcher.submit(0, *work);
    Dispatcher::Completions ended;
    for (; ended.empty(); dispatcher.collect(ended)) {
      dispatcher.dispatch();
      device.run_until(1s);
    }
    EXPECT_EQ(dispatcher.tally(0).narrow, lane.count > 0 ? 2 : 0);
    return ended[0].finished;
  };
  EXPECT_EQ(time_with({0, 16}) - time_with({}), 2 * (costs.lane_gap - costs.graph_gap));
}

TEST(ModelDevice, AProfileErrorChangesThePackersEstimateButNotTheTrueTime) {
  const Profile profile = profile_of(shape(500, 128), 120us);
  const auto right = model_work(profile, LaunchMode::graph)[0];
  const auto wrong = model_work(profile, LaunchMode::graph, {}, {.profile_error = 0.2})[0];
  EXPECT_EQ(wrong->time_alone, right->time_alone);
  EXPECT_NEAR(Micros(wrong->steps[0].duration).count(), 100, 0.1);
}

TEST(Dispatcher, EndsEveryRequestOfRandomMixesNoSoonerThanItsKernelsAllow) {
  std::mt19937 random(2);
  constexpr int repeats = 3;
  for (int trial = 0; trial < 25; ++trial) {
    std::vector<std::shared_ptr<const ModelWork>> tenants;
    std::vector<Duration> kernel_times;
    for (auto count = 1 + (random() % 5); count > 0; --count) {
      const Profile profile = random_profile(random);
      tenants.push_back(model_work(profile, static_cast<LaunchMode>(random() % 3))[0]);
      kernel_times.push_back(profile.kernel_time());
    }
    for (const std::string_view policy : policy_names()) {
      std::vector<int> ended(tenants.size());
      for (const auto& done : run(policy, tenants, repeats)) {
        ASSERT_GE(done.finished, ++ended[done.tenant] * kernel_times[done.tenant])
            << policy << trial;
      }
      ASSERT_EQ(ended, std::vector(tenants.size(), repeats)) << policy << trial;
    }
  }
}

}  // namespace
}  // namespace infill::test
