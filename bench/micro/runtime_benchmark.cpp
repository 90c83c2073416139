// Measures the runtime's CPU cost on the test driver. That driver ends work as soon as it is
// launched, so no figure here is a GPU's time. Compare figures within one run only.

#include <ctime>
#include <thread>

#include <benchmark/benchmark.h>

#include <infill/scheduler.hpp>

#include "base/output/temporary_folder.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/handles.hpp"
#include "test/driver/test_driver.hpp"
#include "test/support/allocation_count.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

// Holds a scheduler with `count` tenants, half of which have a target.
struct Population {
  explicit Population(std::int64_t count) {
    test_driver::set_instant(true);
    for (std::int64_t i = 0; i < count; ++i) {
      TenantOptions options;
      if (i % 2 == 1) options.p99 = 10ms * (1 + (i % 8));
      tenants.push_back(scheduler.add_tenant(options));
    }
  }

  Scheduler scheduler;
  std::vector<Tenant> tenants;
  KernelLaunch kernel{
      test_driver::define_kernel({.name = "k", .parameters = {8, 4}}), {{8}, {128}}, nullptr, 1};
};

// Times a launch, an event and a query on the test driver alone. Every figure below includes this
// cost.
void driver_alone(benchmark::State& state) {
  const Population population(0);
  const PrimaryContext context(0);
  const ContextScope scope(context);
  const OwnedStream stream = make_stream();
  const OwnedEvent event = make_event();
  while (state.KeepRunning()) {
    launch_kernel(population.kernel, stream.get());
    INFILL_CU(cuEventRecord, event.get(), stream.get());
    INFILL_CU(cuEventQuery, event.get());
  }
}

// Times requests that go to each tenant in turn. `outstanding` requests are submitted before the
// first wait.
void requests(benchmark::State& state) {
  Population population(state.range(0));
  const auto outstanding = static_cast<std::size_t>(state.range(1));
  std::vector<Ticket> tickets;
  std::size_t turn = 0;
  const auto round = [&] {
    while (tickets.size() < outstanding) {
      tickets.push_back(
          population.tenants[turn++ % population.tenants.size()].submit(population.kernel));
    }
    for (const Ticket& ticket : tickets) ticket.wait();
    tickets.clear();
  };
  while (turn < 50'000) round();

  const std::int64_t before = test::allocations();
  while (state.KeepRunningBatch(state.range(1))) round();
  state.counters["allocations"] = {static_cast<double>(test::allocations() - before),
                                   benchmark::Counter::kAvgIterations};
}

// Times the path from `submit` to the driver's launch call, on a runtime that has gone to sleep.
void idle_launch(benchmark::State& state) {
  Population population(8);
  std::int64_t hand_offs = 0;
  Duration launched{};
  const std::thread::id caller = std::this_thread::get_id();
  test_driver::observe([&](const test_driver::Launch& launch, auto, auto) {
    hand_offs += launch.thread != caller ? 1 : 0;
    launched = Duration(launch.launched_ns);
  });
  while (state.KeepRunning()) {
    std::this_thread::sleep_for(500us);
    const Duration start = std::chrono::steady_clock::now().time_since_epoch();
    population.tenants[0].submit(population.kernel).wait();
    state.SetIterationTime(Seconds(launched - start).count());
  }
  test_driver::observe({});
  state.counters["hand_offs"] = static_cast<double>(hand_offs);
}

// Measures the CPU use of a scheduler whose 256 tenants have no work.
void idle(benchmark::State& state) {
  Population population(256);
  for (Tenant& tenant : population.tenants) tenant.submit([](Stream) {}).wait();
  const std::clock_t cpu = std::clock();
  const auto start = std::chrono::steady_clock::now();
  while (state.KeepRunning()) std::this_thread::sleep_for(1s);
  const Seconds used(static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC);
  state.counters["percent_of_a_core"] = 100 * used / (std::chrono::steady_clock::now() - start);
}

// Runs `report` on a scheduler with a full timeline, and shows for how long that holds the lock.
// The figures come from the scheduler's own histogram, whose lowest bucket ends at 1 us.
template <class Report>
void lock_holds(benchmark::State& state, Report report) {
  Population population(state.range(0));
  for (std::size_t i = 0; i < SchedulerOptions().timeline_length; ++i)
    population.tenants[i % population.tenants.size()].submit(population.kernel).wait();
  const TemporaryFolder folder;
  const Latencies before = population.scheduler.snapshot().lock_hold;
  while (state.KeepRunning()) report(population, folder);
  const Latencies after = population.scheduler.snapshot().lock_hold;

  const auto holds = static_cast<double>(after.count() - before.count());
  const auto part_within = [&](Duration bound) {
    return static_cast<double>(after.at_most(bound) - before.at_most(bound)) / holds;
  };
  state.counters["holds"] = {holds, benchmark::Counter::kAvgIterations};
  state.counters["mean_hold_us"] = Micros(after.sum() - before.sum()).count() / holds;
  state.counters["percent_over_1us"] = 100 * (1 - part_within(1us));
  state.counters["percent_over_5us"] = 100 * (1 - part_within(5us));
}

void holds_of_snapshot(benchmark::State& state) {
  lock_holds(state, [](Population& p, auto&) { std::ignore = p.scheduler.snapshot(); });
}

void holds_of_health(benchmark::State& state) {
  lock_holds(state, [](Population& p, auto&) { std::ignore = p.scheduler.health(); });
}

void holds_of_timeline(benchmark::State& state) {
  lock_holds(state, [](Population& p, auto& folder) {
    p.scheduler.write_timeline(folder / "trace.json");
  });
}

void holds_of_requests(benchmark::State& state) {
  lock_holds(state, [](Population& p, auto&) { p.tenants[0].submit(p.kernel).wait(); });
}

BENCHMARK(driver_alone);
BENCHMARK(requests)
    ->ArgNames({"tenants", "outstanding"})
    ->ArgsProduct({{8, 256}, {1, 256}})
    ->MeasureProcessCPUTime()
    ->UseRealTime();
BENCHMARK(holds_of_snapshot)->ArgName("tenants")->Arg(8)->Arg(256);
BENCHMARK(holds_of_health)->ArgName("tenants")->Arg(8)->Arg(256);
BENCHMARK(holds_of_timeline)->ArgName("tenants")->Arg(8)->Arg(256);
BENCHMARK(holds_of_requests)->ArgName("tenants")->Arg(8)->Arg(256);
BENCHMARK(idle_launch)->UseManualTime()->Iterations(1000);
BENCHMARK(idle)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace infill

BENCHMARK_MAIN();
