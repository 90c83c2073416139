// Tests that a long elastic kernel which takes an `ItemRange` is launched a range at a time.

#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

class Ranges : public DriverTest {
 protected:
  static constexpr std::uint32_t blocks = 4000;  // An H100 holds 1,056 of these blocks at once.
  static constexpr std::int64_t items = (std::int64_t{blocks} * 256) - 3;
  static constexpr ItemRange all{5, 5 + items};

  // Defines `add(int* values, ItemRange range)`, which adds each item's index to its value.
  static Function define_add(const std::string& name) {
    return define_kernel({.name = name,
                          .parameters = {8, sizeof(ItemRange)},
                          .body = [](auto&, void* const* arguments) {
                            int* const values = *static_cast<int**>(arguments[0]);
                            const auto range = *static_cast<ItemRange*>(arguments[1]);
                            for (std::int64_t i = range.first; i < range.end; ++i)
                              values[i] += static_cast<int>(i);
                          }});
  }

  // Returns options with a profile in which the kernel takes a second.
  static TenantOptions slow(const std::string& name = "add") {
    return {.profile = profile_of(shape(blocks, 256), 1s, 1, {}, name)};
  }

  // Returns the number of launches that a new tenant's first request takes.
  static std::size_t launches_of(Tenant tenant, const KernelLaunch& kernel) {
    const std::size_t before = launches().size();
    tenant.submit(kernel).wait();
    return launches().size() - before;
  }

  std::vector<int> values = std::vector<int>(items + 10);
  Function add = define_add("add");
  KernelLaunch kernel = KernelLaunch::elastic(add, {items}, values.data(), all);
  // This baseline never holds a long kernel back for the sake of a tenant that is idle.
  SchedulerOptions options{.policy = "xsched"};
};

TEST_F(Ranges, CoverEachItemOnceAndGiveTheResultOfOneLaunch) {
  Scheduler scheduler(options);
  ASSERT_EQ(launches_of(scheduler.add_tenant(slow()), kernel), 1);
  const std::vector<int> whole = values;
  std::ranges::fill(values, 0);

  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  Tenant batch = scheduler.add_tenant(slow());
  EXPECT_NEAR(Micros(batch.expected_time(kernel).value_or(0s)).count(), 1e6, 1);
  batch.submit({plain_kernel("before"), kernel, plain_kernel("after")}).wait();
  EXPECT_THAT(launched_names(), ElementsAre("add", "before", "add", "add", "add", "add", "after"));
  EXPECT_TRUE(values == whole);
  EXPECT_EQ(launches()[2].geometry.grid.x, 1056);
  EXPECT_EQ(launches()[5].geometry.grid.x, blocks - (3 * 1056));
}

TEST_F(Ranges, AreUsedOnlyWhileAnotherTenantHasAMuchTighterTarget) {
  Scheduler scheduler(options);
  std::vector<Tenant> batch;
  batch.reserve(4);
  for (int i = 0; i < 4; ++i) batch.push_back(scheduler.add_tenant(slow()));
  Tenant web = scheduler.add_tenant({.p99 = 1ms});
  web.set_p99(std::nullopt);
  EXPECT_EQ(launches_of(batch[0], kernel), 1);
  web.set_p99(1ms);
  EXPECT_EQ(launches_of(batch[1], kernel), 4);
  batch[2].set_p99(2ms);
  EXPECT_EQ(launches_of(batch[2], kernel), 1);
  batch[2].set_p99(std::nullopt);

  // Callbacks run in order, so this one runs once the departure has had its effect.
  std::promise<void> has_left;
  web.leave().then([&](const Ticket&) { has_left.set_value(); });
  has_left.get_future().wait();
  EXPECT_EQ(launches_of(batch[3], kernel), 1);
}

TEST_F(Ranges, AreNeverUsedForAKernelThatTakesNoItemRangeOrIsNotElastic) {
  struct Bounds {
    std::int64_t first, end;
  };
  Scheduler scheduler(options);
  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  EXPECT_EQ(launches_of(scheduler.add_tenant(slow()),
                        KernelLaunch::elastic(add, {items}, values.data(), Bounds{0, items})),
            1);
  EXPECT_EQ(launches_of(scheduler.add_tenant(slow()),
                        KernelLaunch(add, {{blocks}, {256}}, values.data(), all)),
            1);
}

TEST_F(Ranges, AreRecognisedByTheKernelsNameWhereArgumentsHaveNoTypes) {
  Scheduler scheduler(options);
  std::ignore = scheduler.add_tenant({.p99 = 1ms});
  KernelLaunch untyped =
      KernelLaunch::elastic(define_add("_Z3addPiN6infill9ItemRangeE"), {items}, values.data());
  untyped.add_argument(std::as_bytes(std::span(&all, 1)));
  EXPECT_EQ(launches_of(scheduler.add_tenant(slow("add(int*, infill::ItemRange)")), untyped), 4);
}

TEST_F(Ranges, AreRefusedIfThereAreTwoOrTheExtentDiffers) {
  Scheduler scheduler(options);
  Tenant tenant = scheduler.add_tenant();
  EXPECT_THAT([&] { tenant.submit(KernelLaunch::elastic(add, {7}, values.data(), all)); },
              testing::ThrowsMessage<InputError>(HasSubstr("an extent of 7 items")));
  Function two = define_kernel({.name = "two", .parameters = {16, 16}});
  EXPECT_THAT([&] { tenant.submit(KernelLaunch::elastic(two, {items}, all, all)); },
              testing::ThrowsMessage<InputError>(HasSubstr("more than one ItemRange")));
}

}  // namespace
}  // namespace infill::test
