// Submits from many threads, while tenants join and leave and the driver returns errors. No request
// may be lost, repeated, reordered or leaked. INFILL_STRESS_REQUESTS and INFILL_STRESS_SEED set the
// size and the seed.

#include <atomic>
#include <mutex>
#include <random>

#include "runtime/cuda/handles.hpp"
#include "test/support/runtime_fixture.hpp"

namespace infill::test {
namespace {

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::stoll(value) : otherwise;
}

#define INFILL_NAME(name, version) #name,
constexpr std::array driver_functions = {INFILL_DRIVER_FUNCTIONS(INFILL_NAME)};

// Records what happened to one request. The request's kernels write to it, under the driver's lock.
struct Trace {
  // The number of the last request that ran, among those of the same thread and tenant.
  std::int64_t* last_run = nullptr;
  std::int64_t number = 0;
  int kernels = 0;
  std::atomic<int> runs = 0;
  std::atomic<int> ends = 0;
  bool accepted = false;
};

class Stress : public DriverTest {
 protected:
  static constexpr int threads = 16;
  static constexpr std::size_t slots = 4;
  static constexpr int graph_kernels = 7;  // This many kernels make two pieces.

  // Holds one of the current tenants. A tenant that joins a slot makes the previous one leave.
  struct TenantSlot {
    std::mutex mutex;
    std::optional<Tenant> tenant;
    std::optional<Graph> graph;         // The graph's input says which trace its kernels write to.
    std::int64_t* last_runs = nullptr;  // An array with each thread's `Trace::last_run`.
  };

  std::optional<Graph> capture(Tenant& tenant) const {
    try {
      const auto input = std::make_shared<DeviceBuffer>(tenant.memory(), sizeof(void*));
      const KernelLaunch kernel(note_indirectly_, {}, input->data());
      tenant.prepare(kernel);
      return tenant.capture(
          [kernel, input](Stream stream) {
            for (int i = 0; i < graph_kernels; ++i) launch_kernel(kernel, stream);
          },
          {{{input->data(), input->size()}}});
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  static Ticket submit_graph(Tenant& tenant, const Graph& graph, Trace& trace) {
    const auto input = std::make_shared<DeviceBuffer>(tenant.memory(), sizeof(void*));
    *input->data<Trace*>() = &trace;
    trace.kernels = graph_kernels;
    return tenant.submit(graph, {std::array<const void*, 1>{input->data()}, {}, nullptr, input});
  }

  void join(TenantSlot& slot, std::mt19937& random) {
    TenantOptions options{.weight = 1.0 + static_cast<double>(random() % 3),
                          .memory = MiB,
                          .queue = 1 + (random() % 32),
                          .when_full = random() % 4 == 0 ? WhenFull::refuse : WhenFull::block,
                          .sms = random() % 2 == 0 ? 8 : 0};
    if (random() % 2 == 0) options.p99 = 1ms * (1 + random() % 4);
    if (random() % 2 == 0) options.group = {"team"};
    Tenant tenant = scheduler_->add_tenant(options);
    const std::optional<Graph> graph = capture(tenant);
    const std::scoped_lock lock(slot.mutex, mutex_);
    if (slot.tenant) slot.tenant->leave(random() % 2 == 0 ? Pending::drain : Pending::cancel);
    slot.tenant = all_tenants_.emplace_back(tenant);
    slot.graph = graph;
    slot.last_runs = last_runs_.emplace_back().data();
  }

  Ticket submit(Tenant& tenant, Trace& trace, std::mt19937& random) const {
    const KernelLaunch kernel(note_, {.cooperative = random() % 4 == 0}, &trace);
    trace.kernels = 1;
    switch (random() % 8) {
      case 0: trace.kernels = 3; return tenant.submit({kernel, kernel, kernel});
      case 1: return tenant.submit(KernelLaunch::elastic(note_, {1'000'000}, &trace));
      case 2:
        return tenant.submit(
            [this, &trace, memory = tenant.memory(), throws = random() % 8 == 0](Stream stream) {
              const DeviceBuffer scratch(memory, 1000, stream);
              INFILL_CU(cuFuncLoad, note_);
              launch_kernel(KernelLaunch(note_, {}, &trace), stream);
              if (throws) throw std::domain_error("mine");
            });
      default: return tenant.submit(kernel);
    }
  }

  void check_end(Trace& trace, const Ticket& ticket) {
    try {
      ticket.wait();
      EXPECT_EQ(trace.runs, trace.kernels);
      ++completed_;
    } catch (const CancelledError&) {
      EXPECT_EQ(trace.runs, 0);
    } catch (const std::exception&) {
      EXPECT_LE(trace.runs, trace.kernels);
    }
    trace.kernels = trace.runs;  // No kernel of the request may run from now on.
    ++trace.ends;
  }

  void random_action(int thread, Trace& trace, std::mt19937& random) {
    TenantSlot& slot = slots_[random() % slots];
    std::unique_lock lock(slot.mutex);
    std::optional<Tenant> tenant = slot.tenant;
    const std::optional<Graph> graph = random() % 8 == 0 ? slot.graph : std::nullopt;
    if (tenant) trace.last_run = slot.last_runs + thread;
    lock.unlock();
    if (!tenant || random() % 500 == 0) return join(slot, random);
    if (random() % 2000 == 0) std::ignore = to_prometheus(scheduler_->snapshot());

    const Ticket ticket =
        graph ? submit_graph(*tenant, *graph, trace) : submit(*tenant, trace, random);
    trace.accepted = true;
    ticket.then([this, &trace](const Ticket& ended) { check_end(trace, ended); });
    if (random() % 16 == 0) ticket.cancel();
    if (random() % 16 == 0) std::ignore = ticket.wait_for(forever);
  }

  // Takes random actions until `accepted` requests have been accepted, or `attempts` actions have
  // been taken.
  void run_thread(int thread, std::deque<Trace>& traces, std::int64_t accepted,
                  std::int64_t attempts, bool with_failures) {
    std::mt19937 random(
        static_cast<unsigned>((setting("INFILL_STRESS_SEED", 1) * threads) + thread));
    for (std::int64_t number = 1; accepted > 0 && number <= attempts; ++number) {
      Trace& trace = traces.emplace_back();
      trace.number = number;
      if (with_failures && random() % 50 == 0) {
        test_driver::fail_call(driver_functions[next_failure_++ % driver_functions.size()],
                               CUDA_ERROR_UNKNOWN);
      }
      try {
        random_action(thread, trace, random);
      } catch (const Error&) {
        EXPECT_FALSE(trace.accepted);
      }
      accepted -= trace.accepted ? 1 : 0;
    }
  }

  static void note(Trace& trace) {
    EXPECT_LE(std::exchange(*trace.last_run, trace.number), trace.number);
    ++trace.runs;
  }

  void start() {
    note_ = define_kernel(
        {.name = "note", .parameters = {8}, .body = [](auto&, void* const* arguments) {
           note(**static_cast<Trace* const*>(arguments[0]));
         }});
    note_indirectly_ = define_kernel(
        {.name = "note_indirectly", .parameters = {8}, .body = [](auto&, void* const* arguments) {
           note(***static_cast<Trace* const* const*>(arguments[0]));
         }});
    scheduler_ = std::make_unique<Scheduler>(
        SchedulerOptions{.green_lanes = GreenLanes::all, .timeline_length = 64});
  }

  // Shuts down, checks every trace and the statistics, and returns how many requests were accepted.
  std::int64_t finish(std::span<const std::deque<Trace>> traces) {
    EXPECT_TRUE(scheduler_->shutdown(Pending::drain, forever));
    std::int64_t accepted = 0;
    for (const auto& of_thread : traces) {
      for (const Trace& trace : of_thread) {
        EXPECT_EQ(trace.ends, trace.accepted ? 1 : 0);
        EXPECT_EQ(trace.runs, trace.accepted ? trace.kernels : 0);
        accepted += trace.accepted ? 1 : 0;
      }
    }
    for (TenantSlot& slot : slots_) slot.graph.reset();
    RequestCounts counted;
    for (const Tenant& tenant : all_tenants_) {
      const TenantStats stats = tenant.stats();
      EXPECT_EQ(stats.requests.pending(), 0);
      EXPECT_EQ(stats.memory.used, 0);
      counted.accepted += stats.requests.accepted;
      counted.completed += stats.requests.completed;
    }
    EXPECT_EQ(counted.accepted, accepted);
    EXPECT_EQ(counted.completed, completed_.exchange(0));
    EXPECT_EQ(scheduler_->health().state, Health::State::good);
    for (TenantSlot& slot : slots_) slot.tenant.reset();
    all_tenants_.clear();
    scheduler_.reset();
    return accepted;
  }

 private:
  Function note_ = nullptr;
  Function note_indirectly_ = nullptr;
  std::unique_ptr<Scheduler> scheduler_;
  std::array<TenantSlot, slots> slots_;
  std::mutex mutex_;
  std::deque<Tenant> all_tenants_;
  std::deque<std::array<std::int64_t, threads>> last_runs_;
  std::atomic<std::size_t> next_failure_ = 0;
  std::atomic<std::int64_t> completed_ = 0;
};

TEST_F(Stress, LosesNothingAmongManyThreads) {
  const std::int64_t each = setting("INFILL_STRESS_REQUESTS", 8000) / threads;
  std::array<std::deque<Trace>, threads> traces;
  start();
  {
    std::vector<std::jthread> submitters;
    for (auto& of_thread : traces) {
      const auto thread = static_cast<int>(submitters.size());
      submitters.emplace_back(
          [=, this, &of_thread] { run_thread(thread, of_thread, each, 1000 * each, true); });
    }
  }
  EXPECT_EQ(finish(traces), each * threads);
}

// This test is slow under the sanitizers, so it is split into parts that can run side by side. Its
// parameter is the first call that fails.
class StressWithErrors : public Stress, public testing::WithParamInterface<int> {};
constexpr int error_test_parts = 4;
INSTANTIATE_TEST_SUITE_P(Parts, StressWithErrors, testing::Range(0, error_test_parts));

TEST_P(StressWithErrors, SurvivesAnErrorAtEachDriverCallInTurn) {
  std::ignore = driver();
  int call = GetParam();
  for (bool has_failed = true; has_failed && !HasFailure(); call += error_test_parts) {
    std::deque<Trace> traces;
    test_driver::fail_any_call(CUDA_ERROR_UNKNOWN, call);
    try {
      start();
      run_thread(0, traces, 12, 100, false);
      finish({&traces, 1});
    } catch (const Error&) {
      EXPECT_THAT(traces, IsEmpty());  // Only the scheduler's constructor may throw here.
    }
    has_failed = test_driver::pending_failures() == 0;
    TearDown();
  }
  EXPECT_GT(call, 300) << "It stopped at that call.";
}

}  // namespace
}  // namespace infill::test
