#include "runtime/graph/recutting.hpp"

#include <fmt/format.h>

#include "runtime/scheduler/turn.hpp"

namespace infill {
namespace {

// Cuts the graph for the present length, unless a warm-up has replaced `stale` by a plan of its
// own. With `lane`, the tenant's stream on its green context, the pieces are rebuilt for that lane
// too.
void recut(SchedulerCore& core, TenantRecord& tenant, CapturedGraph& graph, const GraphPlan& stale,
           CUstream lane) {
  const auto green = lane != nullptr ? tenant.green.lock() : nullptr;
  // Another thread may change the plan or the length meanwhile, in which case this starts again.
  for (auto old = graph.plan(); old->is_cut_of(stale); old = graph.plan()) {
    const std::shared_ptr<GraphPlan> plan =
        old->cut_again({core.piece_length(), green ? green->sms() : 0});
    if (green) plan->add_lane(green, lane, core.gpu());
    // The capture stream will not do, since the user may be capturing on it.
    plan->upload(make_stream().get());
    if (graph.replace(plan, old.get()) && plan->piece_length() == core.piece_length()) return;
  }
}

template <class Action>
void warn_on_failure(SchedulerCore& core, const TenantRecord& tenant, Action action) {
  try {
    action();
  } catch (const ClosedError&) {  // NOLINT(bugprone-empty-catch): the graph will not run again.
  } catch (const CudaError& error) {
    core.warn(fmt::format("{}: a graph could not be cut again for a new target: {}", tenant.label,
                          error.what()));
  }
}

}  // namespace

void list_graph(TenantRecord& tenant, const std::shared_ptr<CapturedGraph>& graph) {
  const std::scoped_lock lock(tenant.graphs_mutex);
  std::erase_if(tenant.graphs, [](const auto& listed) { return listed.expired(); });
  tenant.graphs.push_back(graph);
}

std::vector<std::shared_ptr<CapturedGraph>> graphs_of(TenantRecord& tenant) {
  std::vector<std::shared_ptr<CapturedGraph>> graphs;
  const std::scoped_lock lock(tenant.graphs_mutex);
  for (const auto& listed : tenant.graphs) {
    if (auto graph = listed.lock()) graphs.push_back(std::move(graph));
  }
  return graphs;
}

void recut_if_stale(SchedulerCore& core, TenantRecord& tenant,
                    const std::shared_ptr<CapturedGraph>& graph) {
  const std::shared_ptr<const GraphPlan> plan = graph->plan();
  if (plan->piece_length() == core.piece_length()) return;
  warn_on_failure(core, tenant, [&] {
    // `arrange_lanes` rebuilds the pieces for a lane that the policy planned. Those for a tenant's
    // own lane can be built only between its requests.
    if (!plan->has_lane() || tenant.green.expired())
      return recut(core, tenant, *graph, *plan, nullptr);
    // The scheduler and the tenant both outlive the tenant's closures.
    queue_turn(core, tenant, Place::lane, [&core, &tenant, graph, plan](Stream lane) {
      warn_on_failure(core, tenant, [&] { recut(core, tenant, *graph, *plan, lane); });
    });
  });
}

void recut_all_graphs(SchedulerCore& core) {
  const ContextScope scope(core.context(), std::nothrow);
  for (const SchedulerCore::Record& tenant : core.all_tenants()) {
    for (const auto& graph : graphs_of(*tenant)) recut_if_stale(core, *tenant, graph);
  }
  core.arrange_lanes();
}

}  // namespace infill
