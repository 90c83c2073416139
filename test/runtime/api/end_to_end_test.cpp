// Follows a kernel's footprint from a CUPTI record, through a profile, to the launches on the
// driver.

#include "runtime/cuda/handles.hpp"
#include "test/support/cupti_profile.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

// A kernel that takes a small part of every SM, and four that differ from it in one figure each.
const Footprint modest = shape(264, 128, 32);
const std::array<std::pair<const char*, Footprint>, 4> greedy = {
    {{"threads", shape(264, 1024, 32)},
     {"blocks", shape(132 * 16, 128, 32)},
     {"registers", shape(264, 128, 255)},
     {"shared memory", shape(264, 128, 32, 110 * KiB)}}};

class EndToEnd : public DriverTest {
 protected:
  static Profile profile_with(const Footprint& footprint) {
    std::vector<std::uint8_t> buffer;
    // Kernels this short mostly wait, so that what they hold counts for more than what they
    // compute.
    for (std::uint64_t start = 1; start < 20'000'000; start += 2000)
      test_driver::append(
          buffer, test_driver::kernel_record("_Z5batchv", footprint, start, start + 2000, 0));
    return profile_from_cupti(buffer);
  }

  // Returns whether batch work with this footprint in its profile is launched while a request with
  // little spare time runs. The work itself is always the same closure.
  static bool goes_beside_a_request(const Footprint& footprint) {
    Scheduler scheduler;
    Tenant web = scheduler.add_tenant({.p99 = 1h, .profile = profile_of(shape(8, 128), 4min)});
    Tenant batch = scheduler.add_tenant({.profile = profile_with(footprint)});
    const KernelLaunch kernel = plain_kernel("batch");
    const std::size_t before = launches().size();
    Gate request(web);
    const Ticket ticket = batch.submit([&](Stream stream) { launch_kernel(kernel, stream); });
    // Held work would go only after 200 times its 20 ms.
    const bool goes = ticket.wait_for(footprint == modest ? 3s : 20ms);
    EXPECT_EQ(launches().size(), before + (goes ? 1 : 0));
    request.open();
    ticket.wait();
    return goes;
  }

  // Returns the SMs on which a batch tenant with this footprint in its profile runs, beside one
  // that could use them all.
  static std::size_t sms_beside_a_filler(const Footprint& footprint) {
    Scheduler scheduler({.green_lanes = GreenLanes::all});
    Tenant filler =
        scheduler.add_tenant({.profile = profile_of(shape(100'000, 256), 1h, 1, {}, "sgemm")});
    Tenant batch = scheduler.add_tenant({.profile = profile_with(footprint)});
    const Hold hold("sgemm");
    filler.submit(plain_kernel("sgemm", {{100'000}, {256}}));
    batch.submit(plain_kernel("batch")).wait();
    return launches().back().sms.count();
  }
};

TEST_F(EndToEnd, EachFigureOfAFootprintDecidesWhatIsLaunchedBesideARequest) {
  EXPECT_TRUE(goes_beside_a_request(modest));
  for (const auto& [figure, footprint] : greedy)
    EXPECT_FALSE(goes_beside_a_request(footprint)) << figure;
}

TEST_F(EndToEnd, EachFigureOfAFootprintDecidesHowManySmsATenantGets) {
  const std::size_t few = sms_beside_a_filler(modest);
  EXPECT_LT(few, 64);
  // With any of these, the kernel fits only the whole device at once, and so has no use for a lane.
  for (const auto& [figure, footprint] : greedy)
    EXPECT_EQ(sms_beside_a_filler(footprint), 132) << figure;
}

}  // namespace
}  // namespace infill::test
