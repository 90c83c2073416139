// Tests how elastic kernels are sized: their lists of sizes, the plan, and the trial of the plan.

#include "bench/study/kernel_sizes.hpp"
#include "packer/infill/room_plan.hpp"
#include "runtime/dispatch/request_demand.hpp"
#include "test/packer/fake_dispatcher.hpp"

namespace infill::test {
namespace {

// A `Swept` is a large elastic kernel whose speed follows its threads, up to `enough` blocks of 256
// on each SM.
struct Swept {
  explicit Swept(int enough, Footprint natural = filling)
      : kernel(profile_of(natural, 100us).kernels[0]) {
    kernel.elastic = GeometryCurve{.points = {{132, 256, Micros(100 * enough)},
                                              {std::int64_t{132} * enough, 256, 100us},
                                              {natural.grid.count(), 256, 100us}}};
    if (enough == 1) kernel.elastic->points.erase(kernel.elastic->points.begin());
    sizes = sizes_of(elastic_shape_of(natural), &kernel, h100());
    step = as_elastic(demand(natural, 100us));
    step.sm_load = 0.1F;
    step.sizes = &sizes;
  }
  Swept(const Swept&) = delete;
  Swept& operator=(const Swept&) = delete;
  ~Swept() = default;

  KernelProfile kernel;
  Sizes sizes;
  Demand step;
};

// Returns each kernel's part of an SM's threads, once the plan has settled.
std::vector<float> planned(const std::vector<std::pair<const Swept*, double>>& kernels,
                           bool uses_footprints = true) {
  RoomPlan plan(uses_footprints);
  plan.restart(kernels.size());
  std::vector<float> threads(kernels.size());
  for (std::size_t launch = 0; launch < 40 * kernels.size(); ++launch) {
    const TenantId id = launch % kernels.size();
    const auto& [swept, weight] = kernels[id];
    const Grant grant = plan.grant(id, weight, swept->step, swept->step.duration, 1, {}).grant;
    threads[id] =
        demand(elastic_footprint(elastic_shape_of(swept->kernel.footprint), grant, 132, h100()))
            .held[0];
  }
  return threads;
}

TEST(Rooms, AKernelGetsWhatItNeedsAndNoMore) {
  const Swept two(2);
  const Swept five(5);
  EXPECT_THAT(planned({{&five, 1}, {&two, 1}}), ElementsAre(0.625F, 0.25F));
}

TEST(Rooms, KernelsThatNeedTooMuchGetWhatOthersLeaveOrTheirWeightsPart) {
  const Swept two(2);
  const Swept eight(8);
  EXPECT_THAT(planned({{&eight, 1}, {&two, 1}}), ElementsAre(0.75F, 0.25F));
  EXPECT_THAT(planned({{&eight, 1}, {&eight, 3}}), ElementsAre(0.25F, 0.75F));
}

TEST(Rooms, AKernelThatSaturatesTheSmsYieldsToOneThatOnlyWaits) {
  Swept busy(4);
  const Swept waiting(8);
  EXPECT_THAT(planned({{&busy, 1}, {&waiting, 1}}), ElementsAre(0.5F, 0.5F));
  busy.step.sm_load = 1;
  EXPECT_THAT(planned({{&busy, 1}, {&waiting, 1}}), ElementsAre(0.375F, 0.625F));
}

TEST(Rooms, AKernelThatTheHostCannotLaunchFasterGivesUpItsRoom) {
  Swept brief(4);
  brief.step.duration = 500ns;
  const Swept eight(8);
  EXPECT_THAT(planned({{&brief, 1}, {&eight, 1}}), ElementsAre(0.125F, 0.875F));
}

TEST(Rooms, KernelsThatRunOutOfDifferentResourcesBothGetTheirNeed) {
  // Three blocks of the first hold most of the registers, and three of the second most of the
  // shared memory.
  const Swept registers(3, shape(10'000, 256, 64));
  const Swept shared(3, shape(10'000, 256, 16, 48 * KiB));
  EXPECT_THAT(planned({{&registers, 1}, {&shared, 1}}), ElementsAre(0.375F, 0.375F));
  EXPECT_THAT(planned({{&registers, 1}, {&shared, 1}}, false), ElementsAre(0.25F, 0.25F));
}

TEST(Rooms, ALoneKernelKeepsItsNaturalLaunchAndABriefOneGoesWithItsNeighbour) {
  const Swept two(2);
  Swept clear(1);
  clear.step.duration = 2us;
  FakeDispatcher dispatcher("infill");
  dispatcher.add({clear.step, two.step});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(0, 2)));
  dispatcher.add({clear.step, two.step});
  EXPECT_THAT(dispatcher.dispatch(), ElementsAre(launch(1, 2)));
  EXPECT_THAT(dispatcher.rooms, ElementsAre(1, 0.25F));
}

TEST(Rooms, TheEqualBaselineGivesEachTenantTheSamePartWhateverItNeeds) {
  const Swept one(1);
  FakeDispatcher dispatcher("equal");
  for (int i = 0; i < 4; ++i) dispatcher.add({one.step, one.step});
  EXPECT_THAT(dispatcher.dispatch(),
              ElementsAre(launch(0, 2), launch(1, 2), launch(2, 2), launch(3, 2)));
  EXPECT_THAT(dispatcher.rooms, testing::Each(0.25F));
}

// Runs one tenant whose segments take these times in each way. Returns the time spent in each.
std::array<Micros, 3> time_in_each_way(std::array<Micros, 3> times, double natural_hope) {
  RoomTrial trial;
  trial.set_tenants(1);
  trial.restart(true, natural_hope);
  const std::array<TenantId, 1> tenants{};
  std::array<Micros, 3> spent{};
  for (Micros now{}; now < 500ms;) {
    const auto way = static_cast<std::size_t>(trial.way());
    trial.launch(0);
    spent.at(way) += times.at(way);
    trial.finish(0, 100us, now += times.at(way), tenants, [](TenantId) { return 1.0; });
  }
  return spent;
}

TEST(RoomTrial, KeepsTheWayThatMeasuresBestAndSkipsAHopelessOne) {
  using testing::Gt;
  using testing::Lt;
  EXPECT_THAT(time_in_each_way({110us, 150us, 100us}, -1), ElementsAre(Gt(495ms), Lt(3ms), 0us));
  EXPECT_THAT(time_in_each_way({150us, 110us, 100us}, -1), ElementsAre(Lt(3ms), Gt(495ms), 0us));
  EXPECT_THAT(time_in_each_way({150us, 120us, 100us}, 0), ElementsAre(Lt(3ms), Lt(3ms), Gt(490ms)));
}

TEST(ThreadsSaved, IsThePartOfTheWasteThatTheGrantTakes) {
  Swept swept(4);
  const auto saved_if = [&](std::vector<GeometryPoint> exhaustive) {
    exhaustive.push_back({10'000, 256, 100us});
    swept.kernel.elastic = GeometryCurve{
        Source::measured, swept.kernel.elastic.value_or(GeometryCurve{}).points, exhaustive};
    return kernel_sizes(swept.kernel, h100()).value_or(KernelSizes{}).threads_saved_share;
  };
  // It keeps 8 blocks on each SM as launched, and is granted 4.
  EXPECT_EQ(saved_if({{264, 256, 104us}, {528, 256, 100us}}), 4.0 / 6);
  EXPECT_EQ(saved_if({{528, 256, 109us}, {660, 256, 100us}}), 1);
  EXPECT_EQ(saved_if({{528, 256, 111us}, {660, 256, 100us}}), 0);
  EXPECT_EQ(saved_if({{528, 256, 109us}, {1056, 256, 100us}}), std::nullopt);
}

}  // namespace
}  // namespace infill::test
