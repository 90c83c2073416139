// This file is linked into the tests' copy of the Thrust plugin. Thrust loads each kernel at its
// first launch, while the previous kernel may still run. The test driver must stall there as a card
// does, instead of refusing the load.

#include "test/driver/test_driver.hpp"

namespace {

[[gnu::constructor]] void allow_lazy_loads() { infill::test_driver::set_lazy_load_stalls(true); }

}  // namespace
