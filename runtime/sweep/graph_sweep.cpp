// A graph's kernel may rely on the nodes before it, such as one that clears a counter, so it is
// never repeated by itself. The graph runs in order instead, a short piece at a time, and each
// kernel gets the slowdown of its piece.

#include "runtime/sweep/graph_sweep.hpp"

#include "profiler/profile/profile_ops.hpp"
#include "runtime/sweep/lanes.hpp"
#include "runtime/sweep/turns.hpp"

namespace infill {
namespace {

// Shorter pieces would tell kernels apart better, but drown in the noise of the host's clock.
constexpr Duration swept_piece = std::chrono::microseconds(100);

struct LaneTimes {
  int sms = 0;
  std::vector<std::optional<double>> slowdowns{};  // For each node. It is null off the lane.
};

Duration node_time(const GraphPlan& plan, std::size_t node) {
  return std::max(plan.pieces().nodes()[node]->time().value_or(Duration{}), Duration(1));
}

// A piece's time by the host's clock includes a round trip, so only what the lane adds to it
// counts.
LaneTimes time_on_lane(const GraphPlan& plan, const StartingPoint& start, const SpareLane& lane,
                       Stream whole, const GpuSpec& gpu) {
  const std::shared_ptr<GraphPlan> cut = plan.cut_again({swept_piece, lane.green->sms()});
  cut->add_lane(lane.green, lane.stream.get(), gpu);
  const auto restore = [&] { start.inputs.restore(whole); };
  const std::vector<Duration> wide = cut->time_pieces(whole, nullptr, restore);
  const std::vector<Duration> narrow = cut->time_pieces(whole, lane.stream.get(), restore);
  std::vector<Demand> pieces;
  cut->describe(pieces);
  LaneTimes times{lane.green->sms()};
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    const std::size_t end = times.slowdowns.size() + cut->pieces().sizes()[piece];
    Micros alone{};
    for (std::size_t node = times.slowdowns.size(); node < end; ++node)
      alone += node_time(plan, node);
    const double slowdown = std::max(1.0, 1 + ((narrow[piece] - wide[piece]) / alone));
    times.slowdowns.resize(
        end, pieces[piece].min_sms <= times.sms ? std::optional(slowdown) : std::nullopt);
  }
  return times;
}

// Adds a point to the curve of each kernel that ran on the lane. `nodes` has the node of each step.
void add_points(Profile& profile, std::span<const std::size_t> nodes, const LaneTimes& times) {
  std::vector<std::pair<Micros, Micros>> sums(profile.kernels.size());  // On the lane, and off it.
  for (std::size_t i = 0; const Step& step : profile.requests[0].steps) {
    if (const std::optional<double> slowdown = times.slowdowns[nodes[i++]]) {
      sums[step.kernel].first += step.duration * *slowdown;
      sums[step.kernel].second += step.duration;
    }
  }
  for (std::size_t i = 0; KernelProfile & kernel : profile.kernels) {
    const auto [narrow, wide] = sums[i++];
    if (wide > Micros{})
      kernel.scaling.points.push_back({times.sms, kernel.mean() * (narrow / wide)});
  }
}

}  // namespace

Profile sweep_graph(SchedulerCore& core, TenantRecord& tenant,
                    const std::shared_ptr<const GraphPlan>& plan,
                    const std::shared_ptr<StartingPoint>& start, const SweepOptions& options) {
  const GpuSpec& gpu = core.gpu();
  std::vector<std::pair<KernelKey, Duration>> launches;
  std::vector<std::size_t> nodes;
  for (std::size_t i = 0; i < plan->source().content.nodes.size(); ++i) {
    const GraphNode& node = plan->source().content.nodes[i];
    if (!node.is_kernel()) continue;
    launches.emplace_back(node.kernel, node_time(*plan, i));
    nodes.push_back(i);
  }
  if (launches.empty()) throw InputError(tenant.label + ": the graph has no kernel to sweep");
  Profile profile = profile_of_request(launches, gpu);

  SweepTurns turns(core, tenant);
  CUdevice device = core.context().device();
  sweep_if_allowed(device, options.sms ? core.options().green_lanes : GreenLanes::off, true,
                   profile.warnings, [&] {
                     const int step = lane_step(device);
                     int last = 0;
                     for (const int sixteenths : {1, 2, 4, 6, 8, 10, 12, 14}) {
                       const int sms = gpu.sms * sixteenths / 16 / step * step;
                       if (sms <= last) continue;
                       const LaneTimes times = turns.run([=](Stream whole) {
                         return time_on_lane(*plan, *start, SpareLane(device, sms), whole, gpu);
                       });
                       if (times.sms > last && times.sms < gpu.sms)
                         add_points(profile, nodes, times);
                       last = std::max(last, times.sms);
                     }
                   });
  for (KernelProfile& kernel : profile.kernels) {
    if (kernel.scaling.points.empty()) continue;  // Its curve is predicted below.
    kernel.scaling.source = Source::measured;
    kernel.scaling.points.push_back({gpu.sms, kernel.mean()});
  }
  turns.judge(profile);
  finish_swept(profile);
  return profile;
}

}  // namespace infill
