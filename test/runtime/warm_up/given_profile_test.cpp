// Tests profiles that do not match the card or the work.

#include "base/units.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

class GivenProfiles : public TimedTest {
 protected:
  static Profile profile_with(Duration time, const std::string& name = "k") {
    return profile_of(shape(1, 1), time, 1, {}, name);
  }

  /// Runs each kind of request on two tenants at once, both with this profile, and expects no time
  /// to be saved. Returns the scheduler's warnings.
  static std::vector<std::string> expect_no_savings(const Profile& profile) {
    Scheduler scheduler({.policy = "streams"});
    const KernelLaunch kernel = timed_kernel("k", 10us);
    std::array tenants = {scheduler.add_tenant({.profile = profile}),
                          scheduler.add_tenant({.profile = profile})};
    const std::array graphs = {tenants[0].capture(in_a_row({kernel})),
                               tenants[1].capture(in_a_row({kernel}))};
    for (int kind = 0; kind < 3; ++kind) {
      std::vector<Ticket> tickets;
      {
        const Hold hold("k");
        for (std::size_t i = 0; i < 2; ++i) {
          tickets.push_back(kind == 0   ? tenants[i].submit(kernel)
                            : kind == 1 ? tenants[i].submit(graphs[i])
                                        : tenants[i].submit(in_a_row({kernel})));
        }
        std::this_thread::sleep_for(2ms);
      }
      for (const Ticket& ticket : tickets) ticket.wait();
      EXPECT_LE(scheduler.snapshot().saved_time(), 1ns) << kind;
    }
    return scheduler.warnings();
  }
};

TEST_F(GivenProfiles, OfAnotherCardAreNotTrusted) {
  Profile profile = retarget(profile_with(100us), find_gpu("t4"));
  profile.source = Source::measured;
  EXPECT_THAT(expect_no_savings(profile),
              ElementsAre(HasSubstr("it is of Tesla T4"), HasSubstr("profile is not trusted")));
  Scheduler scheduler;
  EXPECT_EQ(scheduler.add_tenant({.profile = profile}).expected_time(plain_kernel("k")),
            std::nullopt);
}

TEST_F(GivenProfiles, WithTimesThatAreTooLongSaveNothing) { expect_no_savings(profile_with(1h)); }

TEST_F(GivenProfiles, ThatAreOnlyEstimatesSaveNothing) {
  Profile profile = profile_with(2ms);
  profile.source = Source::estimated;
  expect_no_savings(profile);
}

TEST_F(GivenProfiles, GiveWayToAFewRunsThatDisagree) {
  for (const bool as_closure : {false, true}) {
    Scheduler scheduler;
    Tenant tenant = scheduler.add_tenant({.profile = profile_with(1h)});
    const KernelLaunch kernel = timed_kernel("k", 10us);
    for (int i = 0; i < 4; ++i) {
      EXPECT_THAT(scheduler.warnings(), IsEmpty());
      (as_closure ? tenant.submit(in_a_row({kernel})) : tenant.submit(kernel)).wait();
    }
    EXPECT_THAT(scheduler.warnings(),
                ElementsAre(HasSubstr("it gives " + format_time(1h) + " for work that took")));
    EXPECT_LT(tenant.expected_time(kernel), 1min);
  }
}

TEST_F(GivenProfiles, AreCheckedByAWarmUp) {
  const auto warnings_with = [](const Profile& profile, bool as_closure) {
    Scheduler scheduler;
    Tenant tenant = scheduler.add_tenant({.profile = profile});
    const Closure work = in_a_row({timed_kernel("k", 300us)});
    as_closure ? tenant.warm_up(work) : tenant.warm_up(tenant.capture(work));
    return scheduler.warnings();
  };
  for (const bool as_closure : {false, true}) {
    EXPECT_THAT(warnings_with(profile_with(280us), as_closure), IsEmpty());
    EXPECT_THAT(warnings_with(profile_with(50us), as_closure),
                ElementsAre(HasSubstr("for work that took 300 us")));
    EXPECT_THAT(warnings_with(profile_with(5ms), as_closure),
                ElementsAre(HasSubstr("for work that took 300 us")));
    EXPECT_THAT(warnings_with(profile_with(300us, "other"), as_closure),
                ElementsAre(HasSubstr("lacks 1 of the warm-up's 1 kernels")));
  }
  const ScopedVariable taken("TEST_CUPTI_TAKEN", "1");
  EXPECT_THAT(warnings_with(profile_with(1h), false),
              testing::Contains(HasSubstr("for work that took")));
}

}  // namespace
}  // namespace infill::test
