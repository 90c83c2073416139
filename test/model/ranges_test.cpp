// Tests elastic kernels that are launched a range at a time, on the model.

#include <gtest/gtest.h>

#include "model/model_device.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "test/support/modelled.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

// Returns the profile of an elastic kernel of 5 ms, whose 50 waves take 100 us each.
Profile long_elastic_kernel(bool takes_item_range) {
  constexpr std::uint32_t blocks = 50 * 1056;
  Profile profile = profile_of(shape(blocks, 256), 5ms);
  profile.kernels[0].elastic = GeometryCurve{.points = {{1056, 256, 5ms}, {blocks, 256, 5ms}}};
  profile.kernels[0].takes_item_range = takes_item_range;
  return profile;
}

struct Beside {
  Duration p99{};          // That of the tenant with the target.
  int batch_requests = 0;  // The number that were completed.
};

// Runs requests of 400 us at uneven intervals, beside a batch tenant that always has a request.
Beside run_beside(const Profile& batch_profile, Duration target) {
  const Profile web_profile = profile_of(shape(1056, 256), 50us, 8);
  const Replay web_replay(web_profile, LaunchMode::kernels);
  const Replay batch_replay(batch_profile, LaunchMode::kernels);
  std::array tenants = {ModelTenant(web_replay), ModelTenant(batch_replay)};
  ModelDevice device(h100());
  Dispatcher dispatcher(device, make_policy("infill"));
  dispatcher.add_tenant({.target = target});
  dispatcher.add_tenant({});
  tenants[1].set_range_length(range_length(std::nullopt, target, dispatcher.piece_length()));

  Beside result;
  std::vector<Duration> latencies;
  Dispatcher::Completions completions;
  Duration arrival{};
  for (int arrivals = 0; latencies.size() < 200; completions.clear()) {
    if (device.now() >= arrival) {
      dispatcher.submit(0, tenants[0].describe(0));
      arrival += 1ms + ((++arrivals * 7919us) % 4001us);
    }
    if (dispatcher.unfinished(1) == 0) dispatcher.submit(1, tenants[1].describe(0));
    dispatcher.dispatch();
    device.run_until(std::min(arrival, dispatcher.retry_at()));
    dispatcher.collect(completions);
    for (const Dispatcher::Completion& done : completions) {
      tenants.at(done.tenant).release();
      if (done.tenant == 0) latencies.push_back(done.finished - done.submitted);
      result.batch_requests += done.tenant == 1 ? 1 : 0;
    }
  }
  std::ranges::sort(latencies);
  result.p99 = latencies[197];
  return result;
}

TEST(ModelRanges, LetATargetBeMetBesideAKernelOfSeveralMilliseconds) {
  const Beside ranged = run_beside(long_elastic_kernel(true), 700us);
  EXPECT_LE(ranged.p99, 700us);
  // The run lasts 600 ms, of which the tenant with the target leaves 500 ms, or 100 requests.
  EXPECT_GE(ranged.batch_requests, 75);
  const Beside whole = run_beside(long_elastic_kernel(false), 700us);
  EXPECT_TRUE(whole.p99 > 700us || whole.batch_requests < ranged.batch_requests / 2);
}

TEST(ModelRanges, AreOnlyForKernelsThatTheRuntimeWouldSplit) {
  const auto steps = [](bool takes_item_range, LaunchMode mode, Duration length) {
    Modelled modelled(long_elastic_kernel(takes_item_range), mode);
    modelled.tenant.set_range_length(length);
    return modelled.tenant.describe(0).steps.size();
  };
  EXPECT_EQ(steps(true, LaunchMode::kernels, 210us), 25);
  EXPECT_EQ(steps(false, LaunchMode::kernels, 210us), 1);
  EXPECT_EQ(steps(true, LaunchMode::kernels, Duration::max()), 1);
  EXPECT_EQ(steps(true, LaunchMode::graph, 210us), 1);
  EXPECT_EQ(steps(true, LaunchMode::recorded, 210us), 1);
}

TEST(ModelRanges, TakeTheKernelsTimeAndAGapEach) {
  const auto time_with = [](Duration length, float room) {
    Modelled modelled(long_elastic_kernel(true), LaunchMode::kernels);
    modelled.tenant.set_range_length(length);
    const ModelWork& work = modelled.tenant.describe(0);
    Conditions conditions = exact;
    conditions.launcher = Launcher::processes;  // The scheduler's naps would round the time up.
    ModelDevice device(h100(), conditions);
    device.bind(0, {});
    std::ignore = device.launch(0, {&work, 0, work.steps.size(), false, {room}});
    device.run_until(1min);
    return Micros(device.now()).count();
  };
  const double gaps = Micros(24 * HostCosts().stream_gap).count();
  for (const float room : {1.0F, 0.5F})
    EXPECT_NEAR(time_with(210us, room), time_with(Duration::max(), room) + gaps, 1) << room;
}

}  // namespace
}  // namespace infill::test
