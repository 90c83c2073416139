// This goes into the tests' copy of the Thrust plugin. Thrust loads each kernel at its first
// launch, behind the one before it, so the test driver must stall there as a card does, and not
// refuse.

#include "test/driver/test_driver.hpp"

namespace {

[[gnu::constructor]] void allow_lazy_loads() { infill::test_driver::set_lazy_load_stalls(true); }

}  // namespace
