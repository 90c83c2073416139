#pragma once

// The fixture for tests that need a card, and skip without one. The tests also run against the test
// driver, with the tiny workloads, so that no time on a card is spent finding faults in the tests.

#include <gtest/gtest.h>

#include "kernels/launch/workload.hpp"
#include "kernels/probes/probe_context.hpp"

namespace infill::test {

using namespace std::chrono_literals;
using kernels::Recipe;
using kernels::Workload;

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    try {
      probe = std::make_unique<probes::ProbeContext>();
    } catch (const NoGpuError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::unique_ptr<probes::ProbeContext> probe;
};

}  // namespace infill::test
