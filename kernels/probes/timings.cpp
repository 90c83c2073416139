// These probes time launches, graphs and workloads. All times are on the host's clock.

#include <nvtx3/nvToolsExt.h>

#include "kernels/launch/workload.hpp"
#include "kernels/probes/beside.hpp"
#include "kernels/probes/costs.hpp"
#include "kernels/probes/probes.hpp"
#include "profiler/cards/device_file.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill::probes {
namespace {

void compare_cut(const ProbeContext& context, const kernels::Recipe& builtin,
                 const Report& report) {
  const kernels::Workload workload(builtin);
  CUstream stream = context.stream();
  workload.launch(stream);  // This launch loads the kernel, which is not allowed during a capture.
  wait_for(stream);
  std::vector<OwnedGraphExec> whole;
  whole.push_back(capture(stream, [&] { workload.launch(stream); }));
  std::vector<OwnedGraphExec> cut;
  for (const KernelLaunch& kernel : workload.kernels()) {
    cut.push_back(capture(stream, [&] { launch_kernel(kernel, stream); }));
  }
  for (const auto* graphs : {&whole, &cut}) {
    workload.clear_output();
    const Duration time = time_back_to_back(stream, [&] {
      for (const OwnedGraphExec& graph : *graphs) launch_graph(graph, stream);
    });
    report({{"workload", builtin.name},
            {"segments", graphs->size()},
            {"request_us", us(time)},
            {"wrong_values", workload.wrong_values()}});
  }
}

}  // namespace

// Each stream gets two dependent kernels, so streams that share a connection wait for each other.
void probe_connections(const ProbeContext& context, const Report& report) {
  const KernelLaunch spin = context.spin_kernel(Micros(1000));
  std::vector<OwnedStream> streams;
  for (const std::size_t count : {1U, 1U, 8U, 16U, 32U, 48U}) {  // The first is a warm-up.
    while (streams.size() < count) streams.push_back(make_stream());
    const Duration time = time_of([&] {
      for (const OwnedStream& stream : streams) {
        launch_kernel(spin, stream.get());
        launch_kernel(spin, stream.get());
      }
      for (const OwnedStream& stream : streams) wait_for(stream.get());
    });
    report({{"connections", driver().connections}, {"streams", count}, {"all_done_us", us(time)}});
  }
}

void probe_costs(const ProbeContext& context, const Report& report) {
  const HostCosts costs = measure_costs(context);
  Json all = Json::object();
  for (const auto& [name, cost] : cost_fields) all[name] = us(costs.*cost);
  report({{"connections", driver().connections}, {"costs_us", all}});

  CUstream stream = context.stream();
  for (const int nodes : {1, 10, 100, 1000}) {
    const OwnedGraphExec graph = capture_repeated(stream, context.empty_kernel(), nodes);
    std::vector<Duration> calls;
    const Json round_trips = time_round_trips(
        {stream, [&] { calls.push_back(time_of([&] { launch_graph(graph, stream); })); }});
    std::ranges::sort(calls);
    report({{"graph_nodes", nodes},
            {"launch_call_us", us(calls[calls.size() / 2])},
            {"round_trip", round_trips}});
  }
}

void probe_cutting(const ProbeContext& context, const Report& report) {
  for (const kernels::Recipe& builtin : ProbeContext::plain_workloads())
    compare_cut(context, builtin, report);
}

void probe_graphs(const ProbeContext& context, const Report& report) {
  const Split split = context.split(16, 2);
  const GreenLane first(context.device(), split.groups.at(0));
  const GreenLane second(context.device(), split.groups.at(1));
  const KernelLaunch survey = context.survey_kernel();
  const std::array<std::pair<const char*, CUstream>, 3> lanes = {
      {{"whole device", context.stream()}, {"first", first.stream()}, {"second", second.stream()}}};
  for (const auto& [name, stream] : lanes) {
    launch_kernel(survey, stream);
    report({{"launched_on", name}, {"sm_ids", context.sms_seen(stream)}});
  }
  for (const auto& source : lanes) {
    const OwnedGraphExec graph =
        capture(source.second, [&] { launch_kernel(survey, source.second); });
    for (const auto& [name, stream] : lanes) {
      const CUresult result = driver().cuGraphLaunch(graph.get(), stream);
      report({{"captured_on", source.first},
              {"launched_on", name},
              {"result", result},
              {"sm_ids", result == CUDA_SUCCESS ? Json(context.sms_seen(stream)) : Json()}});
    }
  }
}

void probe_workloads(const ProbeContext& context, const Report& report) {
  constexpr int requests = 20;
  for (const kernels::Recipe& builtin : ProbeContext::all_workloads()) {
    const kernels::Workload workload(builtin);
    for (int request = 0; request < requests; ++request) {
      nvtxRangePushA(std::string(builtin.name).c_str());
      workload.launch(context.stream());
      nvtxRangePop();
    }
    wait_for(context.stream());
    report({{"workload", builtin.name},
            {"requests", requests},
            {"wrong_values", workload.wrong_values()}});
  }
}

}  // namespace infill::probes
