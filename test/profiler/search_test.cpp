#include "profiler/scaling/search.hpp"

#include <gmock/gmock.h>

#include "test/support/workloads.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

TEST(Sweep, FindsNearlyTheFewestThreadsInADozenRuns) {
  for (const std::int64_t enough : {20, 3000, 40'000, 100'000, 270'000}) {
    const GeometryCurve curve =
        sweep_geometry(test::shape(100'000, 256, 16), test::h100(), [&](const Footprint& launch) {
          return Micros(launch.grid.count() * launch.block.count() >= enough ? 100 : 200);
        });
    EXPECT_LE(curve.points.size(), 12);
    EXPECT_EQ(curve.points.back().blocks, 100'000);
    EXPECT_THAT(curve.needed().total_threads(),
                testing::AllOf(testing::Ge(enough),
                               testing::Le(std::max<std::int64_t>(32, 3 * enough / 2))));
  }
}

TEST(Sweep, FindsTheFewestGroupsOfSmsByWhatWasGranted) {
  const ScalingCurve curve = sweep_sms({132, 100us}, 8, [](int sms) {
    return ScalingPoint{sms - 2, Micros(100 * std::max(1.0, 45.0 / (sms - 2)))};
  });
  EXPECT_EQ(curve.needed().sms, 46);
  EXPECT_EQ(curve.points.front().sms, 6);
  EXPECT_LE(curve.points.size(), 6);
}

TEST(Sweep, NeverCountsALaneOnWhichTheWorkMustNotRun) {
  const ScalingCurve curve = sweep_sms({132, 100us}, 8, [](int sms) {
    return sms < 50 ? std::nullopt : std::optional(ScalingPoint{sms, 100us});
  });
  EXPECT_EQ(curve.points.front().sms, 56);
}

TEST(Sweep, TheExhaustiveOneFindsTheNeedAtAnyBlockSizeAndStopsOnceFarTooSlow) {
  // Only blocks of 160 threads give exactly 1,120 on each SM. Blocks of 32 stop at 1,024.
  constexpr std::int64_t enough = std::int64_t{132} * 1120;
  int too_slow = 0;
  const GeometryCurve curve{
      .points = sweep_every_geometry(
          test::shape(100'000, 256, 16), test::h100(), [&](const Footprint& launch) {
            const bool suffices =
                launch.grid.count() * launch.block.count() >= enough && launch.block.x != 224;
            too_slow += suffices ? 0 : 1;
            return Micros(suffices ? 100 : 200);
          })};
  EXPECT_EQ(curve.needed().blocks, 7 * 132);
  EXPECT_EQ(curve.needed().threads, 160);
  EXPECT_EQ(curve.points.back().blocks, 100'000);
  EXPECT_EQ(too_slow, 8);  // One for each block size.
}

}  // namespace
}  // namespace infill
