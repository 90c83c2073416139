#include "kernels/probes/costs.hpp"

#include "kernels/launch/workload.hpp"
#include "kernels/probes/beside.hpp"
#include "profiler/cards/device_file.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill::probes {
namespace {

// Returns the median of many tries, each on an idle stream.
template <class Action>
Duration median_time(CUstream stream, Action action) {
  std::vector<Duration> times(201);
  for (Duration& time : times) {
    time = time_of(action);
    INFILL_CU(cuStreamSynchronize, stream);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Returns the time from one node's start to the next's, in a graph that repeats the kernel.
Duration period_in_graph(const KernelLaunch& kernel, CUstream stream) {
  constexpr int nodes = 100;
  const OwnedGraphExec graph = capture(stream, [&] {
    for (int i = 0; i < nodes; ++i) launch_kernel(kernel, stream);
  });
  return time_back_to_back(stream, [&] { INFILL_CU(cuGraphLaunch, graph.get(), stream); }) / nodes;
}

}  // namespace

// A gap on the device is the period of a repeated spinning kernel minus the kernel's length. The
// kernel is long enough for the host to stay ahead of it. Its length comes from a graph, whose
// nodes have almost no gaps.
HostCosts measure_costs(const ProbeContext& context) {
  CUstream stream = context.stream();
  const OwnedStream other = make_stream();
  const OwnedEvent event = make_event();
  const KernelLaunch empty = context.empty_kernel();
  const KernelLaunch spin = context.spin_kernel(Micros(20));
  const auto launch_marked = [&](CUstream on) {
    launch_kernel(spin, on);
    INFILL_CU(cuEventRecord, event.get(), on);
  };
  const auto hand_over = [&](CUstream from, CUstream to) {
    launch_marked(from);
    INFILL_CU(cuStreamWaitEvent, to, event.get(), 0);
  };

  HostCosts costs;
  costs.launch_call = time_back_to_back(stream, [&] { launch_kernel(empty, stream); });
  costs.graph_period = period_in_graph(empty, stream);
  const Duration length = period_in_graph(spin, stream) - costs.graph_gap;
  costs.stream_gap = time_back_to_back(stream, [&] { launch_marked(stream); }) - length;
  costs.lane_gap = (time_back_to_back(stream,
                                      [&] {
                                        hand_over(stream, other.get());
                                        hand_over(other.get(), stream);
                                      }) /
                    2) -
                   length;
  costs.event_call = median_time(stream, [&] { INFILL_CU(cuEventRecord, event.get(), stream); });
  constexpr std::size_t copied = 4096;
  const OwnedMemory buffers = allocate(2 * copied);
  const auto copy = [&] {
    INFILL_CU(cuMemcpyAsync, buffers.get(), buffers.get() + copied, copied, stream);
  };
  costs.copy_call = median_time(stream, copy);
  costs.copy_time = time_back_to_back(stream,
                                      [&] {
                                        launch_marked(stream);
                                        copy();
                                      }) -
                    length - (2 * costs.stream_gap);
  // The host sees only the sum of the launch latency and the completion delay. The time of one poll
  // is taken as the delay, and the rest as the latency.
  const Duration round_trip = median_time(stream, [&] {
    launch_marked(stream);
    poll_until_done(event.get());
  });
  costs.completion_delay = median_time(stream, [&] { poll_until_done(event.get()); });
  costs.launch_latency = round_trip - length - costs.completion_delay;
  for (const auto& [name, cost] : cost_fields) costs.*cost = std::max(costs.*cost, Duration(1));
  return costs;
}

void measure_lanes(const ProbeContext& context, Conditions& conditions) {
  const Split split = context.split(static_cast<unsigned>(context.gpu().sms / 3), 2);
  const GreenLane own(context.device(), split.groups.at(0));
  const GreenLane other(context.device(), split.groups.at(1));
  const auto p50_of = [](const Json& times) { return Micros(times.at("p50_us").get<double>()); };

  const kernels::Workload product(ProbeContext::workload("matmul"));
  const kernels::Workload neighbour(ProbeContext::workload("matmul"));
  const StreamWork work{own.stream(), [&] { product.launch(own.stream()); }};
  const Micros alone = p50_of(time_round_trips(work));
  const Micros beside = p50_of(
      time_beside(context, work, {other.stream(), [&] { neighbour.launch(other.stream()); }}));
  const double busy = static_cast<double>(split.groups[1].sm.smCount) / context.gpu().sms;
  conditions.neighbour_cost = std::clamp(((beside / alone) - 1) * 0.5 / busy, 0.0, 10.0);

  // Most SMs are free, so the tiny kernel waits only if it queues behind the lane's large grid. It
  // would then wait for several waves of blocks.
  constexpr Micros block_time(100);
  const StreamWork tiny = work_of(context.empty_kernel(), context.stream());
  const Micros unhindered = p50_of(time_round_trips(tiny));
  conditions.lanes_hold_primary =
      p50_of(
          time_beside(context, tiny, work_of(context.survey_kernel(block_time), other.stream()))) >
      unhindered + block_time;
}

}  // namespace infill::probes
