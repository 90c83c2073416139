// Tests that a launch which fails only in `cudaGetLastError` fails its closure. test_install.py
// does the same with a real `<<<>>>`.

#include "test/runtime/warm_up/warm_up_fixture.hpp"

namespace infill::test {
namespace {

class LaunchErrors : public TimedTest {
 protected:
  static inline thread_local int last_error = 0;

  static int take_error() { return std::exchange(last_error, 0); }
  static void fail_a_launch(Stream /*stream*/) { last_error = CUDA_ERROR_INVALID_VALUE; }
};

TEST_F(LaunchErrors, FailAClosureAWarmUpAndACaptureButNothingLater) {
  Scheduler scheduler({.take_error = take_error});
  Tenant tenant = scheduler.add_tenant();
  const auto fails = testing::ThrowsMessage<CudaError>(HasSubstr("cudaGetLastError"));
  // The ticket outlives the check, so that no other thread frees the error. ThreadSanitizer cannot
  // see the standard library count an exception's owners, and would report that as a race.
  const Ticket failed = tenant.submit(fail_a_launch);
  EXPECT_THAT([&] { failed.wait(); }, fails);
  EXPECT_THAT([&] { tenant.warm_up(fail_a_launch); }, fails);
  EXPECT_THAT([&] { std::ignore = tenant.capture(fail_a_launch); }, fails);

  const Ticket thrown = tenant.submit([](Stream stream) {
    fail_a_launch(stream);
    throw InputError("its own error");
  });
  EXPECT_THROW(thrown.wait(), InputError);
  EXPECT_NO_THROW(tenant.submit([](Stream) {}).wait());
}

TEST_F(LaunchErrors, FromBeforeACaptureAreLoggedAndDoNotFailIt) {
  Scheduler scheduler({.take_error = take_error});
  fail_a_launch(nullptr);
  std::ignore = scheduler.add_tenant().capture(in_a_row({plain_kernel("k")}));
  EXPECT_THAT(scheduler.warnings(), ElementsAre(HasSubstr("earlier code left")));
}

TEST_F(LaunchErrors, AreNotSeenInARuntimeThatCannotStart) {
  Scheduler scheduler({.take_error = []() -> int { return CUDA_ERROR_NO_DEVICE; }});
  EXPECT_NO_THROW(scheduler.add_tenant().submit([](Stream) {}).wait());
}

}  // namespace
}  // namespace infill::test
