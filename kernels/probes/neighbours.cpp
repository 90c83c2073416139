// These probes measure how work slows other work that runs beside it.

#include <deque>

#include "kernels/launch/workload.hpp"
#include "kernels/probes/beside.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill::probes {
namespace {

StreamWork work_of_requests(const kernels::Workload& workload, CUstream stream) {
  return {stream, [&workload, stream] { workload.launch(stream); }};
}

// Times each of three workloads on the stream `own`, alone and beside each of the three on `other`.
void time_pairs(const ProbeContext& context, CUstream own, CUstream other, const Report& report) {
  // `triad` is bound by memory, `quadratic` by arithmetic, and `heat` by the latency of its few
  // blocks.
  const std::array names = {"triad", "quadratic", "heat"};
  std::deque<kernels::Workload> neighbours;
  for (const char* name : names) neighbours.emplace_back(ProbeContext::workload(name));
  for (const char* name : names) {
    const kernels::Workload workload(ProbeContext::workload(name));
    const StreamWork work = work_of_requests(workload, own);
    report({{"workload", name},
            {"back_to_back_us", us(kernels::time_alone(workload, own))},
            {"alone", time_round_trips(work)}});
    for (std::size_t i = 0; i < names.size(); ++i) {
      report({{"workload", name},
              {"beside", names[i]},
              {"times", time_beside(context, work, work_of_requests(neighbours[i], other))}});
    }
  }
}

}  // namespace

void probe_neighbours(const ProbeContext& context, const Report& report) {
  time_pairs(context, context.stream(), make_stream().get(), report);
}

void probe_green_neighbours(const ProbeContext& context, const Report& report) {
  const Split split = context.split(static_cast<unsigned>(context.gpu().sms / 3), 2);
  const GreenLane own(context.device(), split.groups.at(0));
  const GreenLane other(context.device(), split.groups.at(1));
  report({{"sms_each", split.groups[0].sm.smCount}});
  time_pairs(context, own.stream(), other.stream(), report);
}

void probe_short_beside_long(const ProbeContext& context, const Report& report) {
  const OwnedStream other = make_stream();
  const OwnedGraphExec chain =
      capture_repeated(context.stream(), context.spin_kernel(Micros(5)), 10);
  const StreamWork work{context.stream(), [&] { launch_graph(chain, context.stream()); }};
  report({{"short_kernels", 10}, {"each_us", 5}, {"alone", time_round_trips(work)}});
  for (const double block_us : {10, 100, 1000}) {
    for (const bool fills : {false, true}) {
      const Micros time(block_us);
      const KernelLaunch kernel = fills ? context.survey_kernel(time) : context.spin_kernel(time);
      report({{"beside_blocks", kernel.geometry().grid.x},
              {"block_us", block_us},
              {"times", time_beside(context, work, work_of(kernel, other.get()))}});
    }
  }
}

// Each graph is like a small model's: 60 kernels of 5 us, which leave the card almost empty.
void probe_small_graphs(const ProbeContext& context, const Report& report) {
  constexpr int nodes = 60;
  constexpr int rounds = 20;
  std::vector<OwnedStream> streams;
  std::vector<OwnedGraphExec> graphs;
  while (graphs.size() < 8) {
    streams.push_back(make_stream());
    graphs.push_back(capture_repeated(streams.back().get(), context.spin_kernel(Micros(5)), nodes));
    const auto run = [&] {
      for (int round = 0; round < rounds; ++round) {
        for (std::size_t i = 0; i < graphs.size(); ++i) launch_graph(graphs[i], streams[i].get());
      }
      for (const OwnedStream& stream : streams) wait_for(stream.get());
    };
    run();
    report({{"graphs", graphs.size()}, {"nodes", nodes}, {"round_us", us(time_of(run)) / rounds}});
  }
}

}  // namespace infill::probes
