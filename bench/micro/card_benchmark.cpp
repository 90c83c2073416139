// Compares a lone tenant's 1 ms requests on a card with the same kernels launched directly. The
// `ratio` counter is the time through infill divided by the direct time. The two ways alternate, so
// that any drift of the clocks affects both alike.

#include <benchmark/benchmark.h>

#include <infill/scheduler.hpp>

#include "base/exit_code.hpp"
#include "kernels/probes/probe_context.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

void lone_tenant(benchmark::State& state) {
  const probes::ProbeContext probe;
  Scheduler scheduler;
  Tenant tenant =
      scheduler.add_tenant({.p99 = state.range(1) == 1 ? std::optional(1s) : std::nullopt});
  const KernelLaunch kernel = probe.spin_kernel(1ms);
  const auto directly = [&] {
    for (std::int64_t i = 0; i < state.range(0); ++i) launch_kernel(kernel, probe.stream());
    INFILL_CU(cuStreamSynchronize, probe.stream());
  };
  const auto through_infill = [&] {
    for (std::int64_t i = 1; i < state.range(0); ++i) tenant.submit(kernel);
    tenant.submit(kernel).wait();
  };
  // Each way runs twice and only the second run is timed, so that it starts as it would in a loop.
  const auto time = [](const auto& run) {
    run();
    return Seconds(time_of(run));
  };

  Seconds direct{};
  Seconds scheduled{};
  while (state.KeepRunning()) {
    direct += time(directly);
    scheduled += time(through_infill);
  }
  state.counters["ratio"] = scheduled / direct;
  state.SetLabel(driver().is_test_driver ? "test driver: not measured" : "measured");
}

BENCHMARK(lone_tenant)
    ->ArgNames({"outstanding", "target"})
    ->ArgsProduct({{1, 16}, {0, 1}})
    ->Iterations(30)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace infill

int main(int argc, char** argv) {
  return infill::exit_code_of("infill-card-benchmark", [&] {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    benchmark::RunSpecifiedBenchmarks();
    return 0;
  });
}
