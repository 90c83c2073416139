#include "runtime/graph/planning.hpp"

#include <fmt/format.h>

#include "runtime/graph/captured_graph.hpp"
#include "runtime/scheduler/turn.hpp"

namespace infill {
namespace {

// Returns a graph's time alone as the sum of its kernels' times in the profile, which is the only
// source before a warm-up. The time stays unknown if the profile lacks a kernel, or if the graph
// branches, since the sum would then be too long.
TimeAlone profiled_time_alone(const GraphNodes& content, const GraphPlan::Nodes& nodes,
                              std::shared_ptr<const ProfileTrust> trust) {
  if (!content.is_chain()) return {};
  Duration sum{};
  for (std::size_t i = 0; i < content.nodes.size(); ++i) {
    const std::optional<Duration> time = nodes[i]->time_alone.get();
    if (!time && (content.nodes[i].is_kernel() || content.nodes[i].holds_a_graph())) return {};
    sum += time.value_or(Duration{});
  }
  return sum > Duration{} ? TimeAlone::from_profile(sum, std::move(trust)) : TimeAlone();
}

}  // namespace

GraphPlanner::GraphPlanner(SchedulerCore& core, TenantRecord& tenant,
                           std::shared_ptr<const GraphSource> source)
    : core_(core),
      tenant_(tenant),
      source_(std::move(source)),
      green_(core.libraries_may_narrow() ? tenant.green.lock() : nullptr) {}

std::shared_ptr<GraphPlan> GraphPlanner::cut(const GraphPlan::Nodes& nodes,
                                             std::optional<UncutTime> uncut) const {
  auto plan = std::make_shared<GraphPlan>(
      source_, nodes, CutOptions{core_.piece_length(), green_ ? green_->sms() : 0}, uncut);
  if (!plan->time_alone().get())
    plan->time_alone() = profiled_time_alone(source_->content, nodes, tenant_.catalog->trust());
  return plan;
}

std::shared_ptr<const GraphPlan> GraphPlanner::prepare(const GraphPlan::Nodes& nodes,
                                                       std::optional<UncutTime> uncut) {
  std::shared_ptr<GraphPlan> plan = cut(nodes, uncut);
  try {
    if (green_) {
      run_in_turn(core_, tenant_, Place::lane,
                  [plan, green = green_, gpu = core_.gpu()](Stream stream) {
                    plan->add_lane(green, stream, gpu);
                  });
    }
  } catch (const CudaError& error) {
    if (is_sticky(static_cast<CUresult>(error.code()))) throw;
    give_up_lane(error.what());
    plan = cut(nodes, uncut);
  }
  tenant_.capture_stream.use([&](CUstream stream) { plan->upload(stream); });
  return plan;
}

void GraphPlanner::give_up_lane(std::string_view cause) {
  green_.reset();
  core_.report_lane_fallback(tenant_, graph_fallback_message(tenant_, *source_, cause));
}

std::string graph_fallback_message(const TenantRecord& tenant, const GraphSource& graph,
                                   std::string_view cause) {
  return fmt::format("{}: a graph of {} nodes runs on the whole device, and not on its lane: {}",
                     tenant.label, graph.content.nodes.size(), cause);
}

std::shared_ptr<const GraphPlan> own_plan(const TenantRecord& tenant, const CapturedGraph& graph) {
  std::shared_ptr<const GraphPlan> plan = graph.plan();
  // Tenants cannot share a graph: an executable graph never overlaps itself, and two tenants would
  // race on its buffers.
  if (plan->source().heap != tenant.heap) {
    throw InputError(tenant.label + ": the graph is another tenant's. Capture one for each");
  }
  return plan;
}

}  // namespace infill
