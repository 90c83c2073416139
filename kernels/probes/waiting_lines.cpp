// These probes find out which work waits for which: across lanes, across priorities, and behind a
// kernel that is loaded lazily.

#include <atomic>
#include <future>

#include "kernels/probes/beside.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill::probes {
namespace {

using namespace std::chrono_literals;

// Each block of the large grid spins this long, so a kernel that queues behind all of them waits
// much longer.
constexpr Micros large_block_time = 100us;

// `ThreeLanes` makes streams on two green contexts that share no SM ("first" and "second"), and on
// the primary context, which has every SM.
class ThreeLanes {
 public:
  explicit ThreeLanes(const ProbeContext& context)
      : split_(context.split(static_cast<unsigned>(context.gpu().sms / 3), 2)),
        first_(context.device(), {split_.groups.at(0)}),
        second_(context.device(), {split_.groups.at(1)}) {}

  [[nodiscard]] OwnedStream stream_on(std::string_view lane, int priority = 0) const {
    if (lane == "primary") return make_stream(priority);
    return (lane == "first" ? first_ : second_).make_stream(priority);
  }

 private:
  Split split_;
  GreenContext first_;
  GreenContext second_;
};

// Each pair names the lane of the large grid, and then that of the work that is timed beside it.
constexpr auto layouts = std::to_array<std::pair<const char*, const char*>>(
    {{"primary", "primary"}, {"first", "primary"}, {"first", "second"}, {"primary", "second"}});

}  // namespace

void probe_waiting_lines(const ProbeContext& context, const Report& report) {
  const ThreeLanes lanes(context);
  for (const auto& [large, tiny] : layouts) {
    const OwnedStream busy = lanes.stream_on(large);
    const OwnedStream timed = lanes.stream_on(tiny);
    const StreamWork work = work_of(context.empty_kernel(), timed.get());
    report({{"large_grid_on", large},
            {"tiny_kernel_on", tiny},
            {"alone", time_round_trips(work)},
            {"beside", time_beside(context, work,
                                   work_of(context.survey_kernel(large_block_time), busy.get()))}});
  }
}

// The graph is captured at the lowest priority, as a tenant's is, and then launched at each.
void probe_priorities(const ProbeContext& context, const Report& report) {
  constexpr int launches = 5;
  const ThreeLanes lanes(context);
  const auto [least, greatest] = priority_range();
  const KernelLaunch kernel = context.spin_kernel(5us);
  for (const auto& [large, urgent] : layouts) {
    const OwnedStream busy = lanes.stream_on(large, least);
    const StreamWork neighbour = work_of(context.survey_kernel(large_block_time), busy.get());
    const OwnedGraphExec graph =
        capture_repeated(lanes.stream_on(urgent, least).get(), kernel, launches);
    for (const int priority : {least, greatest}) {
      const OwnedStream timed = lanes.stream_on(urgent, priority);
      const auto as_kernels = [&] {
        for (int i = 0; i < launches; ++i) launch_kernel(kernel, timed.get());
      };
      const auto as_graph = [&] { launch_graph(graph, timed.get()); };
      report({{"large_grid_on", large},
              {"timed_on", urgent},
              {"priority", priority},
              {"kernels", time_beside(context, {timed.get(), as_kernels}, neighbour)},
              {"graph", time_beside(context, {timed.get(), as_graph}, neighbour)}});
    }
  }
}

// A one-block kernel keeps the card busy but leaves SMs free, so any long wait comes from loading
// the new kernel.
void probe_lazy_load(const ProbeContext& context, const Report& report) {
  constexpr Micros busy_time = 200ms;
  const OwnedStream busy = make_stream();
  const OwnedStream bystander = make_stream();
  const OwnedModule unused = ProbeContext::load_kernels();
  const KernelLaunch loaded = context.empty_kernel();
  const KernelLaunch spin = context.spin_kernel(busy_time);
  launch_kernel(loaded, bystander.get());
  wait_for(bystander.get());

  for (const bool is_first : {true, false}) {
    launch_kernel(spin, busy.get());
    std::atomic<bool> should_stop = false;
    auto longest = std::async(std::launch::async, [&] {
      const ContextScope scope(context.primary());
      Duration most{};
      // The limit ends this thread even if the launch below throws.
      for (const auto end = std::chrono::steady_clock::now() + (5 * busy_time);
           !should_stop && std::chrono::steady_clock::now() < end;) {
        most = std::max(most, time_of([&] {
                          launch_kernel(loaded, bystander.get());
                          wait_for(bystander.get());
                        }));
      }
      return most;
    });
    std::this_thread::sleep_for(busy_time / 10);
    const Duration launch = time_of([&] {
      launch_kernel({get_function(unused, "infill_empty"), loaded.geometry()}, context.stream());
      wait_for(context.stream());
    });
    should_stop = true;
    report({{"first_use", is_first},
            {"busy_us", busy_time.count()},
            {"launch_us", us(launch)},
            {"other_threads_longest_us", us(longest.get())}});
    wait_for(busy.get());
  }
}

}  // namespace infill::probes
