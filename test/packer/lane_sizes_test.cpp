#include "packer/infill/lane_sizes.hpp"

#include "test/packer/fake_dispatcher.hpp"

namespace infill::test {
namespace {

// Returns a batch tenant whose kernels slow down on less than the fraction `spread` of the SMs.
Applicant needing(float spread, Duration time = 100us, const TenantConfig& config = {}) {
  Demand kernel = demand(filling, time);
  kernel.slowdown = Slowdown::of_spread(spread);
  return {config, {}, {kernel}};
}

Applicant target(double headroom, double load = 0.3) {
  Applicant tenant = needing(1, 100us, {.target = 1ms});
  tenant.standing = {.spare = 500us, .headroom = headroom, .load = load, .sensitivity = 1};
  return tenant;
}

std::vector<int> sizes_of(const std::vector<Applicant>& tenants) {
  const std::vector<SmSpan> lanes = size_lanes(tenants, h100_hardware);
  std::vector<int> sizes;
  sizes.reserve(lanes.size());
  for (const SmSpan& lane : lanes) {
    EXPECT_LE(lane.end(), 132);
    EXPECT_LE(std::ranges::count_if(lanes, [&](SmSpan other) { return lane.overlaps(other); }), 1);
    sizes.push_back(lane.count);
  }
  return sizes;
}

TEST(LaneSizes, FollowTheCurvesInAnyOrder) {
  EXPECT_THAT(sizes_of({needing(1), needing(1, 101us)}), ElementsAre(68, 64));
  EXPECT_THAT(sizes_of({needing(0.1F), needing(1, 101us)}), ElementsAre(44, 88));
  EXPECT_THAT(sizes_of({needing(1, 101us), needing(0.1F)}), ElementsAre(88, 44));
}

TEST(LaneSizes, FollowWeightsAndGroups) {
  EXPECT_THAT(sizes_of({needing(1), needing(1, 101us, {.weight = 3})}), ElementsAre(36, 96));
  EXPECT_THAT(
      sizes_of({needing(1), needing(1, 101us, {.group = 7}), needing(1, 102us, {.group = 7})}),
      ElementsAre(68, 32, 32));
}

TEST(LaneSizes, LeaveOutWhatCannotUseALane) {
  Applicant closure = needing(1);
  closure.work[0].min_sms = Demand::whole_device;
  EXPECT_THAT(sizes_of({needing(1), closure, {}, needing(1, 100us, {.lane = {0, 8}})}),
              testing::Each(0));
  EXPECT_EQ(std::ranges::count(sizes_of(std::vector(20, needing(1))), 0), 4);
}

TEST(LaneSizes, GoToLongKernelsFirstWhenThereAreTooManyTenants) {
  std::vector tenants(20, needing(1));
  tenants.insert(tenants.end(), {target(1.2), needing(1, 4ms)});
  EXPECT_GT(sizes_of(tenants).back(), 0);
}

TEST(LaneSizes, GiveALoneTenantHalfOnlyBesideATightAndBusyTarget) {
  EXPECT_THAT(sizes_of({target(1.05), needing(1)}), ElementsAre(0, 68));
  EXPECT_THAT(sizes_of({target(1.05, 0.05), needing(1)}), ElementsAre(0, 0));
  EXPECT_THAT(sizes_of({target(2), needing(1)}), ElementsAre(0, 0));
}

TEST(LaneSizes, GiveLongKernelsOnlyWhatTheTargetCanDoWithout) {
  EXPECT_THAT(sizes_of({target(1.2), needing(1, 4ms)}), ElementsAre(0, 20));
  EXPECT_THAT(sizes_of({target(1.6), needing(1, 4ms)}), ElementsAre(0, 44));
  EXPECT_THAT(sizes_of({target(1.2), needing(1, 4ms), needing(1)}), ElementsAre(0, 20, 112));
}

}  // namespace
}  // namespace infill::test
