// Tests the parts of the accounting that need no device.

#include <random>

#include <gtest/gtest.h>

#include <infill/metrics.hpp>

#include "runtime/dispatch/usage_meter.hpp"

namespace infill::test {
namespace {

using namespace std::chrono_literals;

TEST(Latencies, RoundQuantilesUp) {
  Latencies times;
  EXPECT_EQ(times.quantile(0.5), std::nullopt);
  for (int i = 1; i <= 1000; ++i) times.add(i * 1us);
  EXPECT_EQ(times.quantile(0.5), 500us);
  EXPECT_EQ(times.quantile(0.7), 800us);
  EXPECT_EQ(times.at_most(250us), 250);
  EXPECT_NEAR(times.sum().count(), 0.5005, 1e-12);
  times.add(3h);
  EXPECT_EQ(times.quantile(1), 3h);
}

TEST(UsageMeter, ScalesPartsDownWhereTheyExceedTheDevice) {
  UsageMeter meter(0s);
  meter.add_tenant(1);
  meter.start(0, 1);
  meter.start(1, 0.25F);
  meter.advance(10s);
  meter.stop(0);
  meter.advance(14s);
  meter.stop(1);
  meter.advance(20s);
  EXPECT_DOUBLE_EQ(meter.charged(0).count(), 8);
  EXPECT_DOUBLE_EQ(meter.charged(1).count(), 3);
  EXPECT_DOUBLE_EQ(meter.idle().count(), 9);
  EXPECT_EQ(meter.busy(), 14s);
}

TEST(UsageMeter, AlwaysAddsUpToOneGpu) {
  constexpr TenantId tenants = 5;
  std::mt19937 random(1);
  UsageMeter meter(0s);
  meter.add_tenant(tenants - 1);
  for (Duration now{}; now < 10s; meter.advance(now += Duration(random() % 1'000'000))) {
    const TenantId id = random() % tenants;
    meter.stop(id);
    if (random() % 10 == 0) meter.remove_tenant(id);
    if (random() % 2 == 0) meter.start(id, std::uniform_real_distribution<float>()(random));
  }
  Seconds total = meter.idle() + meter.departed();
  for (TenantId id = 0; id < tenants; ++id) total += meter.charged(id);
  EXPECT_NEAR(total / meter.elapsed(), 1, 1e-9);
}

}  // namespace
}  // namespace infill::test
