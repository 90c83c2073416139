// The members of `SchedulerCore` that open narrow lanes, and keep them as the policy plans them. A
// new lane is a new green context, for which graphs are rebuilt while the tenant runs on as before.

#include <fmt/format.h>

#include "base/process/subprocess.hpp"
#include "base/text.hpp"
#include "runtime/graph/planning.hpp"
#include "runtime/graph/recutting.hpp"
#include "runtime/scheduler/scheduler_core.hpp"

namespace infill {
namespace {

using Graphs = std::vector<std::shared_ptr<CapturedGraph>>;

// Returns whether pieces of the graph may be rebuilt for a lane, once library work may run there.
bool can_rebuild(const CapturedGraph& graph) {
  return graph.plan()->source().clone && graph.lane_fault().empty();
}

// Returns a tenant's `Applicant::work`: that of its graphs, or else that of its kernels.
std::vector<Demand> work_of(TenantRecord& tenant, const Graphs& graphs, bool graphs_may_narrow) {
  if (graphs.empty()) return tenant.catalog->typical_work();
  std::vector<Demand> work;
  for (const auto& graph : graphs) {
    const bool may_narrow = graphs_may_narrow && can_rebuild(*graph);
    const std::shared_ptr<const GraphPlan> plan = graph->plan();
    for (Demand piece : plan->pieces().smallest(plan->source().content.order)) {
      if (!may_narrow) piece.min_sms = Demand::whole_device;
      work.push_back(piece);
    }
  }
  return work;
}

}  // namespace

// A `LaneMove` holds all that one call of `arrange_lanes` uses of a tenant.
struct SchedulerCore::LaneMove {
  struct Cuts {
    std::shared_ptr<const GraphPlan> old;
    std::shared_ptr<const GraphPlan> next;  // The graph's pieces for the new lane.
  };

  Record tenant;
  Graphs graphs{};
  std::vector<Cuts> cuts{};  // One for each graph.
  CudaTenant::NarrowLane lane{};
  CudaTenant::NarrowLane old_lane{};
};

std::shared_ptr<const GreenContext> SchedulerCore::open_lane(TenantRecord& tenant, SmSpan lane,
                                                             bool is_own) {
  const int sms = lane.count;
  if (sms == 0) return nullptr;
  const auto fall_back = [&](std::string_view cause) {
    report_lane_fallback(
        tenant, fmt::format("{}: it has no lane of {} SMs, and runs on priority streams: {}",
                            tenant.label, sms, cause));
    return nullptr;
  };
  const bool needs_proof = options_.green_lanes == GreenLanes::proved;
  if (options_.green_lanes == GreenLanes::off) return fall_back("green lanes are turned off");
  if (needs_proof && proof_ && !proof_->kernels) {
    return fall_back("`infill doctor` saw green contexts fail on this card");
  }
  std::shared_ptr<const GreenContext> green;
  try {
    green = is_own ? sm_groups_.take(sms) : sm_groups_.share(lane);
  } catch (const CudaError& error) {
    return fall_back(error.what());
  }
  if (!green) return fall_back("other tenants' lanes have all the SMs");
  if (const std::string percentage = current_environment()["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"];
      !percentage.empty()) {
    warn(
        fmt::format("{}: CUDA_MPS_ACTIVE_THREAD_PERCENTAGE is {}, so under MPS its lane of {} SMs "
                    "may run on more, and overlap other lanes. Unset it to keep lanes apart",
                    tenant.label, printable(percentage, 20), green->sms()));
  }
  if (green->sms() < sms) {
    warn(
        fmt::format("{}: it asked for {} SMs and was granted {}", tenant.label, sms, green->sms()));
  }
  return green;
}

std::shared_ptr<const GreenContext> SchedulerCore::half_of_the_device() {
  try {
    return sm_groups_.share({0, gpu().sms / 2});
  } catch (const CudaError&) {
    return nullptr;  // The policy will get no lane either, and that is reported then.
  }
}

// Green contexts can hang some cards. A lane that no one asked for therefore needs a lane proof, or
// `GreenLanes::all`. Choosing a policy that keeps tenants to their lanes counts as asking.
bool SchedulerCore::may_plan_lanes() const noexcept {
  return dispatcher_.keeps_to_lanes() || options_.green_lanes == GreenLanes::all ||
         (options_.green_lanes == GreenLanes::proved && proof_ && proof_->kernels);
}

void SchedulerCore::arrange_lanes(bool is_review) {
  const ContextScope scope(context(), std::nothrow);
  // Dropping a graph can run the user's code, so the moves outlive the mutex.
  std::vector<LaneMove> moves;
  const std::scoped_lock one_at_a_time(lanes_mutex_);
  std::vector<Applicant> applicants;
  {
    Lock lock = acquire_lock();
    if (is_closed_ || sticky_error_) return;
    if (!is_review) lane_reviews_.restart(device_.now());
    visit_members(lock, [&](const Record& tenant) {
      CudaTenant& streams = device_.tenant(tenant->id);
      moves.push_back({.tenant = tenant,
                       .lane = {.cuda_priority = streams.cuda_priority()},
                       .old_lane = streams.take_old_lane()});
      applicants.push_back({tenant->config, dispatcher_.standing(tenant->id)});
    });
  }
  const auto plan = [&](bool graphs_may_narrow) {
    for (std::size_t i = 0; i < moves.size(); ++i)
      applicants[i].work = work_of(*moves[i].tenant, moves[i].graphs, graphs_may_narrow);
    return dispatcher_.plan_lanes(applicants);
  };
  for (LaneMove& move : moves) move.graphs = graphs_of(*move.tenant);
  const std::vector<SmSpan> lanes =
      may_plan_lanes() ? plan(libraries_may_narrow()) : std::vector<SmSpan>(moves.size());
  const bool lacks_proof = options_.green_lanes == GreenLanes::proved && !libraries_may_narrow();
  const std::vector<SmSpan> wanted = lacks_proof && !has_reported_no_proof_ ? plan(true) : lanes;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    if (moves[i].tenant->has_own_lane) continue;
    if (wanted[i].count > 0 && lanes[i].count == 0) report_no_proof(*moves[i].tenant);
    move_lane(moves[i], lanes[i]);
  }
}

void SchedulerCore::report_no_proof(TenantRecord& tenant) {
  if (std::exchange(has_reported_no_proof_, true)) return;
  report_lane_fallback(
      tenant,
      proof_ ? "batch work gets no narrow lanes, and so may run slower: `infill doctor` could not "
               "prove them for it on this card. Run `infill doctor` to see why"
             : "batch work gets no narrow lanes, and so may run slower, until they are proved on "
               "this card. Run `infill doctor` once, and start this program again");
}

// Puts the tenant's lane on `sms`, unless it is there already with all the graphs that can use it.
void SchedulerCore::move_lane(LaneMove& move, SmSpan sms) {
  TenantRecord& tenant = *move.tenant;
  const auto is_stale = [&](const auto& graph) {
    const auto green = tenant.planned_green.lock();
    return green && libraries_may_narrow() && can_rebuild(*graph) &&
           graph->plan()->green() != green.get();
  };
  if (std::exchange(tenant.planned_lane, sms) == sms && std::ranges::none_of(move.graphs, is_stale))
    return;
  try {
    build_lane(move, sms);
  } catch (const CudaError& error) {
    tenant.planned_green.reset();  // It is tried again only when the plan changes.
    return report_lane_fallback(
        tenant, fmt::format("{}: its lane could not be moved: {}", tenant.label, error.what()));
  }
  tenant.planned_green = move.lane.green;
  const int granted = move.lane.green ? move.lane.green->sms() : 0;

  // The graphs and the lane change together, so that no piece goes to another lane than its own. If
  // a warm-up has cut a graph anew meanwhile, that cut stays, and is safe since it has no pieces
  // for any lane.
  const Lock lock = acquire_lock();
  if (tenant.is_gone) return;
  for (std::size_t i = 0; i < move.graphs.size(); ++i)
    move.graphs[i]->replace(move.cuts[i].next, move.cuts[i].old.get());
  move.lane = device_.tenant(tenant.id).stage_lane(std::exchange(move.lane, {}));
  tenant.stats.lane.sms_granted = granted;
  dispatcher_.move_lane(tenant.id, {sms.first, granted});
  dispatcher_.dispatch();
  check_connections();
}

// Opens a green context on `sms`, and cuts the tenant's graphs for it. No other thread knows of
// that context yet, so the calls on it overlap none.
void SchedulerCore::build_lane(LaneMove& move, SmSpan sms) {
  TenantRecord& tenant = *move.tenant;
  auto& [green, stream, cuda_priority, events] = move.lane;
  green = open_lane(tenant, sms, false);
  if (green) stream = std::make_shared<const OwnedStream>(green->make_stream(cuda_priority));
  for (const auto& graph : move.graphs) {
    const std::shared_ptr<const GraphPlan> old = graph->plan();
    std::shared_ptr<GraphPlan> plan;
    try {
      if (green && libraries_may_narrow() && can_rebuild(*graph)) {
        plan = old->cut_again({piece_length(), green->sms()});
        plan->add_lane(green, stream->get(), gpu());
      }
    } catch (const CudaError& error) {
      if (is_sticky(static_cast<CUresult>(error.code()))) throw;
      graph->refuse_lanes(error.what());
      plan.reset();
    }
    if (const std::string fault = graph->lane_fault(); green && !fault.empty())
      report_lane_fallback(tenant, graph_fallback_message(tenant, old->source(), fault));
    if (!plan && old->green() != nullptr) plan = old->cut_again({piece_length(), 0});
    if (plan) plan->upload(make_stream().get());
    move.cuts.push_back({old, plan ? plan : old});
  }
  if (stream) INFILL_CU(cuStreamSynchronize, stream->get());  // The pieces are being uploaded.
}

void SchedulerCore::check_connections() {
  const auto streams =
      std::ssize(tenants_) - std::ranges::count(tenants_, nullptr) +
      std::ranges::count_if(tenants_, [](auto& t) { return t && t->stats.lane.sms_granted > 0; });
  if (streams > driver().connections) {
    warn(fmt::format(
        "the tenants have more streams than the {} connections to the device, so some wait for "
        "each other. Set CUDA_DEVICE_MAX_CONNECTIONS=32 before CUDA starts, or use fewer tenants",
        driver().connections));
  }
}

}  // namespace infill
