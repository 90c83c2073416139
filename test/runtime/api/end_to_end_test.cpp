// Tests the whole path from CUPTI's record buffers, through a recording and a profile, to launches
// on the driver.

#include <infill/scheduler.hpp>

#include "test/support/cupti_profile.hpp"
#include "test/support/driver_fixture.hpp"
#include "test/support/workloads.hpp"

namespace infill::test {
namespace {

using testing::ElementsAre;

class EndToEnd : public DriverTest {
 protected:
  // Returns the names of the kernels that the infill policy launches while another tenant's kernel,
  // with the footprint `resident`, is running.
  static std::vector<std::string> launched_beside(const Footprint& resident) {
    const std::array<std::pair<const char*, Footprint>, 3> kernels = {{
        {"_Z8residentv", resident},
        {"_Z15wants_registersv", shape(132, 512, 72)},
        {"_Z12wants_sharedv", shape(132, 128, 16, 100 * KiB)},
    }};
    std::vector<std::uint8_t> buffer;
    for (const auto& [name, footprint] : kernels) {
      // Each kernel is recorded as taking an hour, so that the packer expects none to have ended,
      // however slowly this test runs.
      test_driver::append(buffer,
                          test_driver::kernel_record(name, footprint, 1, 3'600'000'000'000, 0));
    }
    const Profile profile = profile_from_cupti(buffer);

    Scheduler scheduler;
    const Hold hold(kernels[0].first);
    const std::size_t before = test_driver::launches().size();
    for (const auto& [name, footprint] : kernels) {
      const KernelLaunch kernel(test_driver::define_kernel({name, footprint.registers}),
                                {footprint.grid, footprint.block, footprint.shared_bytes});
      // The weights differ, because with equal ones the policy would launch everything and leave
      // the sharing to the hardware.
      scheduler.add_tenant({.weight = name == kernels[0].first ? 2.0 : 1.0, .profile = profile})
          .submit(kernel);
    }
    const auto names = launched_names();
    return {names.begin() + static_cast<std::ptrdiff_t>(before) + 1, names.end()};
  }
};

TEST_F(EndToEnd, AKernelsFootprintDecidesWhatIsLaunchedBesideIt) {
  EXPECT_THAT(launched_beside(shape(132, 512, 32)),
              ElementsAre("_Z15wants_registersv", "_Z12wants_sharedv"));
  EXPECT_THAT(launched_beside(shape(132, 512, 96)), ElementsAre("_Z12wants_sharedv"));
  EXPECT_THAT(launched_beside(shape(132, 512, 32, 160 * KiB)), ElementsAre("_Z15wants_registersv"));
  EXPECT_THAT(launched_beside(shape(132, 512, 96, 160 * KiB)), testing::IsEmpty());
  // The kernels that were held back were launched later.
  EXPECT_EQ(test_driver::launches().size(), 12);
}

}  // namespace
}  // namespace infill::test
