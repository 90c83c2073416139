// Tests on the model how the infill policy shares out a device that each tenant could fill alone.

#include <gmock/gmock.h>

#include "model/model_device.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "test/support/modelled.hpp"
#include "test/support/predictions.hpp"

namespace infill::test {
namespace {

class ShareSimulation {
 public:
  explicit ShareSimulation(const std::vector<TenantConfig>& tenants, Duration kernel = 200us)
      : filler_(profile_of(shape(10'000, 256), kernel), LaunchMode::kernels) {
    for (const TenantConfig& config : tenants) dispatcher_.add_tenant(config);
  }

  /// Runs for 200 ms while tenant `i` keeps `depths[i]` requests unfinished. Returns each tenant's
  /// fraction of the completed requests.
  std::vector<double> shares(const std::vector<std::size_t>& depths) {
    Dispatcher::Completions completions;
    for (const Duration end = device_.now() + 200ms; device_.now() < end;) {
      for (TenantId id = 0; id < depths.size(); ++id) {
        while (dispatcher_.unfinished(id) < depths[id]) dispatcher_.submit(id, filler_.work);
      }
      dispatcher_.dispatch();
      device_.run_until(std::min(end, dispatcher_.retry_at()));
      dispatcher_.collect(completions);
    }
    std::vector<double> parts(depths.size());
    for (const auto& done : completions)
      parts[done.tenant] += 1.0 / static_cast<double>(completions.size());
    work_rate = static_cast<double>(completions.size()) * Micros(filler_.time_alone()) / 200ms;
    return parts;
  }

  double work_rate = 0;

 private:
  Modelled filler_;
  ModelDevice device_{h100()};
  Dispatcher dispatcher_{device_, make_policy("infill")};
};

auto near(const std::vector<double>& shares) {
  return testing::Pointwise(testing::DoubleNear(0.025), shares);
}

TEST(Fairness, FollowsWeightsAndNotQueueLengths) {
  for (const Duration kernel : {Duration(50us), Duration(200us), Duration(1ms)}) {
    EXPECT_THAT(ShareSimulation({{}, {}}, kernel).shares({40, 4}), near({0.5, 0.5}))
        << kernel.count();
    EXPECT_THAT(ShareSimulation({{.weight = 1}, {.weight = 3}}, kernel).shares({40, 4}),
                near({0.25, 0.75}))
        << kernel.count();
  }
}

TEST(Fairness, HoldsBesideATarget) {
  const std::vector<double> shares =
      ShareSimulation({{.weight = 1}, {.weight = 3}, {.target = 1ms}}, 50us).shares({4, 4, 0});
  EXPECT_THAT(shares, near({0.25, 0.75, 0}));
}

TEST(Fairness, HoldsWithLanesBesideABusyTarget) {
  TenantSpec heavy = filler();
  heavy.weight = 3;
  const PolicyReport policy =
      predict({service(1000, TimesAlone{1.5}), filler(), heavy}, 1s, {"infill"}).policies[0];
  EXPECT_TRUE(policy.targets_met());
  EXPECT_NEAR(policy.tenants[2].share / policy.tenants[1].share, 3, 0.45);
}

TEST(Fairness, HoldsBetweenElasticKernelsThatNeedLittleOfEachSm) {
  Scenario scenario = read_scenario(std::vector<std::string>{"builtin:matmul", "builtin:matmul"});
  scenario.duration = 200ms;
  scenario.tenants[0].weight = 4;
  load_workloads(scenario);
  const auto tenants =
      run_scenario(scenario, *make_model_platform(scenario), {{"infill"}}).policies[0].tenants;
  EXPECT_NEAR(tenants[0].share / tenants[1].share, 4, 0.4);
}

TEST(Fairness, DependsOnlyOnTheRatiosOfWeights) {
  for (const double scale : {1e-5, 1e5}) {
    ShareSimulation simulation({{.weight = scale}, {.weight = 3 * scale}});
    EXPECT_THAT(simulation.shares({4, 0}), near({1, 0}));
    EXPECT_THAT(simulation.shares({4, 4}), near({0.25, 0.75})) << scale;
  }
}

TEST(Fairness, AGroupsShareDoesNotGrowWithItsTenants) {
  for (const Duration kernel : {Duration(50us), Duration(200us)}) {
    for (const std::size_t members : {1U, 3U, 12U}) {
      std::vector<TenantConfig> tenants(members + 1, {.group = 7});
      tenants[0] = {};
      ShareSimulation simulation(tenants, kernel);
      const std::vector<std::size_t> depths(members + 1, 4);
      simulation.shares(depths);  // At the start, every member gets a little ahead.
      EXPECT_NEAR(simulation.shares(depths)[0], 0.5, 0.01) << members << " " << kernel.count();
    }
  }
}

TEST(Fairness, MembersDivideTheirGroupsShareByWeight) {
  ShareSimulation simulation({{}, {{}, 1, 7, 3}, {{}, 2, 7, 3}});
  EXPECT_THAT(simulation.shares({4, 4, 4}), near({0.25, 0.25, 0.5}));
  EXPECT_THAT(simulation.shares({4, 4, 0}), near({0.25, 0.75, 0}));
}

TEST(Fairness, AnIdleTenantLendsItsShareAndEarnsNoCredit) {
  ShareSimulation simulation({{.weight = 1}, {.weight = 3}});
  EXPECT_THAT(simulation.shares({4, 0}), near({1, 0}));
  EXPECT_GT(simulation.work_rate, 0.98);
  EXPECT_THAT(simulation.shares({4, 4}), near({0.25, 0.75}));
}

}  // namespace
}  // namespace infill::test
