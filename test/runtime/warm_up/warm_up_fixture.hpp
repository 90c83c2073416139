#pragma once

#include "kernels/probes/probe_context.hpp"
#include "test/support/runtime_fixture.hpp"
#include "test/support/test_cupti.hpp"

namespace infill::test {

/// Keeps a context current, and makes kernels that take real time.
class TimedTest : public DriverTest {
 protected:
  void TearDown() override {
    EXPECT_FALSE(cupti_is_on());
    probe.reset();
    DriverTest::TearDown();
  }

  /// Returns a loaded kernel. Kernels with the same name look the same to a profile, whatever their
  /// times.
  static KernelLaunch timed_kernel(const std::string& name, Duration time,
                                   const Geometry& geometry = {}) {
    Function function = define_kernel({.name = name, .duration = time});
    INFILL_CU(cuFuncLoad, function);
    return {function, geometry};
  }

  static Closure in_a_row(std::vector<KernelLaunch> kernels) {
    return [kernels = std::move(kernels)](Stream stream) {
      for (const KernelLaunch& kernel : kernels) launch_kernel(kernel, stream);
    };
  }

  /// Returns a kernel that calls `body` as it runs.
  static KernelLaunch kernel_that(std::function<void(const test_driver::Launch&)> body) {
    return {define_kernel({.name = "k",
                           .body = [body = std::move(body)](auto& launch, auto) { body(launch); }}),
            {}};
  }

  std::unique_ptr<probes::ProbeContext> probe = std::make_unique<probes::ProbeContext>();
};

}  // namespace infill::test
