// This program uses the C++ names that the docs of release e9c67c0 show, in the way that they show
// them. It links libinfill.so and runs on the test driver. Do not change it to suit the library.
// The arguments are files of tenants. The program serves each tenant, and prints its memory.

#include <cuda.h>

#include <array>
#include <chrono>
#include <iostream>
#include <stdexcept>

#include <infill/error.hpp>
#include <infill/metrics_server.hpp>
#include <infill/recorder.hpp>
#include <infill/scheduler.hpp>

#include "test/driver/test_driver.hpp"

namespace {

using namespace std::chrono_literals;

void require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

void serve_every_kind_of_request(infill::Scheduler& scheduler, CUfunction function) {
  const infill::KernelLaunch kernel(function, {{8}, {256}});
  infill::Tenant first = scheduler.add_tenant({.name = "first", .p99 = 2ms});
  first.prepare(kernel);

  infill::Recorder recorder;
  for (int i = 0; i < 10; ++i) {
    recorder.next_request();
    first.submit(kernel).wait();
  }
  infill::Tenant tenant = scheduler.add_tenant({.profile = recorder.stop()});

  const infill::Closure closure = [&](infill::Stream stream) {
    require(cuLaunchKernel(function, 8, 1, 1, 256, 1, 1, 0, stream, nullptr, nullptr) == 0,
            "the closure's launch failed");
  };
  const infill::Graph graph = tenant.capture(closure, infill::GraphLayout{});
  tenant.warm_up(graph);
  tenant.submit({kernel, kernel}).then([](const infill::Ticket& /*ended*/) {});
  tenant.submit(closure);
  const infill::Ticket last = tenant.submit(graph);
  last.wait();
  require(last.done() && !last.cancel(), "a finished request could be cancelled");
  require(tenant.stats().requests.completed == 3, "requests were not counted");
  tenant.leave().wait();
}

void keep_to_a_quota(infill::Scheduler& scheduler) {
  const infill::Tenant tenant = scheduler.add_tenant({.name = "small", .memory = infill::MiB});
  const infill::DeviceBuffer buffer(tenant.memory(), 1024);
  try {
    const auto reserved = tenant.memory().reserve(infill::MiB);
  } catch (const infill::QuotaError&) {
    return;
  }
  require(false, "the quota was not enforced");
}

void show_accounts(infill::Scheduler& scheduler) {
  const infill::MetricsServer server([&] { return std::vector{scheduler.snapshot()}; },
                                     {.port = 0});
  const std::array snapshots = {scheduler.snapshot()};
  require(infill::to_json(snapshots[0]).find("\"first\"") != std::string::npos, "no JSON");
  require(infill::to_prometheus(snapshots).find("\"first\"") != std::string::npos, "no metrics");
  scheduler.write_timeline("served-timeline.json");
  for (const std::string& warning : scheduler.warnings()) std::cerr << warning << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  infill::Scheduler scheduler({.green_lanes = infill::GreenLanes::all, .memory = 64 * infill::GiB});
  CUfunction function = infill::test_driver::define_kernel({.name = "work"});
  serve_every_kind_of_request(scheduler, function);
  keep_to_a_quota(scheduler);
  show_accounts(scheduler);
  for (int i = 1; i < argc; ++i) {
    for (infill::Tenant& tenant : scheduler.add_tenants(infill::load_tenants(argv[i]))) {
      scheduler.tenant(tenant.name()).submit([](infill::Stream /*stream*/) {}).wait();
      std::cout << tenant.name() << ' ' << tenant.memory().usage().guaranteed << '\n';
      tenant.leave().wait();
    }
  }
  return scheduler.shutdown(infill::Pending::drain, 30s) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
