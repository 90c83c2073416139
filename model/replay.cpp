#include "model/replay.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "profiler/profile/profile_ops.hpp"
#include "runtime/dispatch/request_demand.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

// Returns the idle time that follows an operation. After a short operation, the rate at which
// launches can be issued sets the gap.
Duration gap_after(Duration duration, LaunchMode mode, const HostCosts& costs) {
  switch (mode) {
    case LaunchMode::graph: return std::max(costs.graph_gap, costs.graph_period - duration);
    case LaunchMode::kernels: return std::max(costs.stream_gap, costs.launch_call - duration);
    case LaunchMode::recorded: break;
  }
  return {};  // The recorded offsets include the gaps.
}

// Returns the graph that capturing the request would give: a chain of groups, where each group
// holds steps that overlapped in the recording.
GraphOrder recorded_graph(const RequestProfile& request) {
  std::vector<Edge> edges;
  // The previous group starts at `last_fork`, and the current one at `fork`.
  std::size_t last_fork = 0;
  std::size_t fork = 0;
  for (std::size_t i = 1; i < request.steps.size(); ++i) {
    if (request.steps[i].gap >= Duration{}) last_fork = std::exchange(fork, i);
    // A group's first step depends on the whole previous group, and its other steps only on that
    // group's first step. These edges allow the same cuts as the full set would.
    for (std::size_t before = last_fork;
         before < (i == fork ? fork : std::min(fork, last_fork + 1)); ++before) {
      edges.push_back({before, i});
    }
  }
  return order_graph(request.steps.size(), edges);
}

// Returns the time for which a thread holds the driver's lock and Python's, to issue an operation.
// `interval` is the time since the operation before started, and `gap` the time since it ended. A
// gap shows that the host set the pace, and half of its time is then assumed to be under a lock.
// Beyond 50 us the thread is taken to be blocked, as on a file, and to hold no lock.
Duration locked_time(Duration interval, Duration gap, const HostCosts& costs) {
  const Duration call = std::min(interval, costs.launch_call);
  return gap > 2 * costs.stream_gap ? std::clamp<Duration>(interval / 2, call, 50us + call) : call;
}

// Finds the demands that a warm-up would give a graph's nodes.
class NodeDemands {
 public:
  explicit NodeDemands(const Profile& profile) : profile_(profile) {}

  Demand of(const Replay::Operation& operation) {
    if (operation.kind != StepKind::kernel)
      return as_graph_node(idle_demand(operation.duration), false);
    // Predicting a curve is slow, so launches whose times are within a tenth share one.
    const long size = std::lround(10 * std::log1p(static_cast<double>(operation.duration.count())));
    const auto [known, is_new] = known_.try_emplace({operation.kernel, size});
    if (is_new) known->second = predict(profile_.kernels[operation.kernel], operation.duration);
    Demand demand = known->second;
    demand.duration = operation.duration;
    return demand;
  }

 private:
  [[nodiscard]] Demand predict(const KernelProfile& kernel, Duration time) const {
    const GpuSpec& gpu = profile_.gpu;
    // A lane is made of groups of 8 SMs, each of which has room for a cluster of that size.
    const bool fits_a_group = kernel.footprint.cluster.count() <= 8;
    return as_graph_node(has_measured_loads(kernel)
                             ? kernel_demand(kernel, time, gpu)
                             : timed_demand({kernel.name, kernel.footprint}, time, gpu),
                         fits_a_group);
  }

  const Profile& profile_;
  std::map<std::pair<std::uint32_t, long>, Demand> known_;
};

std::vector<Replay::Operation> operations_of(const Profile& profile, const RequestProfile& request,
                                             LaunchMode mode, const HostCosts& costs) {
  std::vector<Replay::Operation> operations;
  operations.reserve(request.steps.size());
  // The host's time without GPU work, such as a data loader's, comes before the first operation.
  Duration elapsed = request.host_time;
  Duration previous = elapsed;
  for (const Step& step : request.steps) {
    elapsed += std::max(step.gap, Duration{});
    const Duration duration = exposed_time(step);
    operations.push_back(
        {.kind = step.kind,
         .kernel = step.kernel,
         .duration = duration,
         .gap_after = gap_after(duration, mode, costs),
         .offset = elapsed,
         .locked = locked_time(elapsed - std::exchange(previous, elapsed), step.gap, costs)});
    if (step.kind == StepKind::kernel)
      operations.back().needed = step.duration * needed_share(profile.kernels[step.kernel]);
    elapsed += duration;
  }
  return operations;
}

}  // namespace

Duration replay_time(const RequestProfile& request, LaunchMode mode,
                     const HostCosts& costs) noexcept {
  Duration elapsed = mode == LaunchMode::recorded ? request.host_time : Duration{};
  Duration gap{};
  for (const Step& step : request.steps) {
    elapsed +=
        (mode == LaunchMode::recorded ? std::max(step.gap, Duration{}) : gap) + exposed_time(step);
    gap = gap_after(exposed_time(step), mode, costs);
  }
  return std::max(elapsed + costs.stream_gap, costs.launch_call);
}

Replay::Replay(const Profile& profile, LaunchMode mode, const HostCosts& costs)
    : profile_(profile), mode_(mode) {
  for (const KernelProfile& kernel : profile.kernels) {
    timings_.push_back(block_timing(kernel, profile.gpu));
    waiting_.push_back(bottleneck_is_guess(kernel) ? std::optional(only_waiting(timings_.back()))
                                                   : std::nullopt);
  }
  NodeDemands demands(profile);
  for (const RequestProfile& recorded : profile.requests) {
    Request request{operations_of(profile, recorded, mode, costs),
                    replay_time(recorded, mode, costs)};
    double squares = 0;
    for (const Operation& operation : request.operations) {
      squares += std::pow(Micros(operation.duration).count(), 2);
      if (mode == LaunchMode::graph) request.nodes.push_back(demands.of(operation));
    }
    request.noise_scale = Micros(std::sqrt(squares));
    if (mode == LaunchMode::graph) request.order = recorded_graph(recorded);
    requests_.push_back(std::move(request));
  }
}

}  // namespace infill
