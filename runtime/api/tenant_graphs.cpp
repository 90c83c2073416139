// The members of `Tenant` that deal with captured requests.

#include <fmt/format.h>

#include "base/errors.hpp"
#include "runtime/graph/captured_graph.hpp"
#include "runtime/graph/planning.hpp"
#include "runtime/graph/recutting.hpp"
#include "runtime/scheduler/scheduler_core.hpp"
#include "runtime/threads/fork.hpp"

namespace infill {

GraphInfo Graph::info() const {
  Fork::refuse_in_child();
  const std::shared_ptr<const GraphPlan> plan = graph_->plan();
  std::vector<Demand> steps;
  plan->describe(steps);
  const Demand whole = mean_demand(steps);
  GraphInfo info{.pieces = plan->pieces().sizes(),
                 .uncut_reason = plan->source().uncut_reason,
                 .changes_state = graph_->changes_state()};
  if (whole.known) info.expected_time = whole.duration;
  if (const auto& uncut = plan->uncut()) info.expected_time = uncut->queued;
  for (const auto& node : plan->pieces().nodes()) info.node_times.push_back(node->time());
  return info;
}

Stream Tenant::capture_stream() {
  const ContextScope scope(core_->context());
  return record_->capture_stream.lend(record_->heap);
}

Graph Tenant::capture(Closure closure, GraphLayout layout) {
  if (!closure) throw InputError(record_->label + ": the closure is empty");
  const ContextScope scope(core_->context());
  const TakeError take_error = core_->options().take_error;
  if (const int earlier = take_launch_error(take_error)) {
    core_->warn(fmt::format("{}: a capture cleared {}, which earlier code left in cudaGetLastError",
                            record_->label, describe(static_cast<CUresult>(earlier))));
  }
  const OwnedGraph graph = record_->capture_stream.use([&](CUstream stream) {
    static std::mutex one_at_a_time;  // Libraries keep state that two captures would share.
    const std::scoped_lock lock(one_at_a_time);
    return capture_graph(stream, [&] { check_launches(take_error, [&] { closure(stream); }); });
  });
  layout.owner = std::make_shared<std::pair<std::shared_ptr<const void>, Closure>>(
      std::move(layout.owner), std::move(closure));
  return adopt(graph.get(), std::move(layout));
}

Graph Tenant::adopt(CudaGraph graph, GraphLayout layout) {
  const ContextScope scope(core_->context());
  record_->worker.start("infill-tenant");
  const auto source = with_context(record_->label, [&] {
    return std::make_shared<const GraphSource>(graph, std::move(layout), record_->heap,
                                               record_->capture_stream.share(), core_->gpu());
  });
  record_->capture_stream.use(
      [&](CUstream stream) { INFILL_CU(cuGraphUpload, source->whole.get(), stream); });
  if (!source->uncut_reason.empty()) {
    core_->warn(fmt::format("{}: a graph of {} nodes runs whole: {}", record_->label,
                            source->content.nodes.size(), source->uncut_reason));
  }
  GraphPlanner planner(*core_, *record_, source);
  const auto captured = std::make_shared<CapturedGraph>(
      planner.prepare(record_->catalog->learn(source->content.nodes)));
  list_graph(*record_, captured);
  recut_if_stale(*core_, *record_, captured);  // A target may have changed meanwhile.
  core_->arrange_lanes();
  return Graph(captured);
}

Ticket Tenant::submit(const Graph& graph, Buffers buffers, const RequestOptions& options) {
  const ContextScope scope(core_->context());
  CudaWork::Pointer work = CudaWork::make();
  work->plan = own_plan(*record_, *graph.graph_);
  with_context(record_->label, [&] { work->plan->source().check(buffers); });
  work->plan->describe(work->steps);
  work->graph = graph.graph_;
  const GraphLayout& layout = work->plan->source().layout;
  for (std::size_t i = 0; i < layout.inputs.size(); ++i)
    work->inputs.push_back({layout.inputs[i].address, buffers.inputs[i], layout.inputs[i].bytes});
  for (std::size_t i = 0; i < layout.outputs.size(); ++i)
    work->outputs.push_back(
        {buffers.outputs[i], layout.outputs[i].address, layout.outputs[i].bytes});
  work->owner = std::move(buffers.owner);
  return core_->submit(*record_, std::move(work), options, buffers.ready);
}

}  // namespace infill
