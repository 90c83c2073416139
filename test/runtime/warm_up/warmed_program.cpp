// This program warms up a graph of its own kernel on the test driver, and serves one request on a
// narrow lane. It prints how many launches CUPTI saw, the request's SMs, and the scheduler's
// warnings.

#include <iostream>

#include <infill/scheduler.hpp>

#include "base/exit_code.hpp"
#include "runtime/cuda/handles.hpp"
#include "test/driver/test_driver.hpp"

int main() {
  using namespace infill;
  return exit_code_of("warmed_program", [] {
    Scheduler scheduler({.green_lanes = GreenLanes::all});
    Tenant tenant = scheduler.add_tenant({.sms = 12});
    const KernelLaunch kernel(test_driver::define_kernel({"own_kernel"}), {});
    const Graph graph = tenant.capture([&](Stream stream) { launch_kernel(kernel, stream); });
    tenant.warm_up(graph);
    tenant.submit(graph).wait();
    std::cout << tenant.profile().value_or(Profile{}).launches() << " launches\n"
              << test_driver::launches().back().sms.count() << " SMs\n";
    for (const std::string& warning : scheduler.warnings()) std::cout << warning << '\n';
    return 0;
  });
}
