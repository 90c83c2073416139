#include "runtime/warm_up/node_times.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>

#include "profiler/kernel_name.hpp"

namespace infill {
namespace {

// Later runs correct a node's time by multiplying it, so a time of 0 could never grow.
constexpr Duration shortest_node_time = std::chrono::nanoseconds(100);

// Returns the key that matches a record to a node. Registers and shared memory are left out, since
// CUPTI and the driver count them a little differently.
std::tuple<std::string, Dim3, Dim3> launch_key(std::string name, const Footprint& footprint) {
  return {std::move(name), footprint.grid, footprint.block};
}

// Returns each node's time in one run, or nullopt if the records do not match the nodes. Equal
// kernels are paired with their nodes in the order in which they started. That can swap two on
// parallel branches, which does no harm, because no cut separates parallel branches.
std::optional<std::vector<Duration>> times_in_run(std::span<const GraphNode> nodes,
                                                  const TracedRun& run) {
  std::map<std::tuple<std::string, Dim3, Dim3>, std::deque<std::size_t>> waiting;
  std::vector<std::size_t> other_nodes;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const GraphNode& node = nodes[i];
    if (node.is_kernel()) {
      waiting[launch_key(node.kernel.name, node.kernel.footprint)].push_back(i);
    } else if (node.holds_a_graph() || node.type == CU_GRAPH_NODE_TYPE_MEMCPY ||
               node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
      other_nodes.push_back(i);
    }
  }

  std::vector<Duration> times(nodes.size());
  // The times of records that match no kernel node. The driver does some copies with its own
  // kernels, so such records are not always copies.
  std::vector<Duration> other_times;
  for (const TracedWork& work : run) {
    const Duration time = work.time.end - work.time.start;
    const auto equal = work.footprint
                           ? waiting.find(launch_key(demangle(work.name), *work.footprint))
                           : waiting.end();
    if (equal == waiting.end()) {
      other_times.push_back(time);
      continue;
    }
    if (equal->second.empty()) return std::nullopt;
    times[equal->second.front()] = time;
    equal->second.pop_front();
  }
  if (std::ranges::any_of(waiting, [](const auto& entry) { return !entry.second.empty(); }))
    return std::nullopt;

  const Duration other_time = std::reduce(other_times.begin(), other_times.end());
  for (std::size_t i = 0; i < other_nodes.size(); ++i) {
    times[other_nodes[i]] = other_times.size() == other_nodes.size()
                                ? other_times[i]
                                : other_time / std::ssize(other_nodes);
  }
  return times;
}

}  // namespace

std::optional<std::vector<Duration>> traced_node_times(std::span<const GraphNode> nodes,
                                                       std::span<const TracedRun> runs) {
  std::optional<std::vector<Duration>> shortest;
  for (const TracedRun& run : runs) {
    const std::optional<std::vector<Duration>> times = times_in_run(nodes, run);
    if (!times) continue;
    if (!shortest) shortest = times;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      (*shortest)[i] = std::max(shortest_node_time, std::min((*shortest)[i], (*times)[i]));
    }
  }
  return shortest;
}

std::vector<Duration> even_node_times(std::span<const std::size_t> sizes,
                                      std::vector<Duration> piece_times, const UncutTime& uncut) {
  // Each time includes the host's round trip. That is noisy, and may exceed a short piece's whole
  // time, so a piece keeps at least a sixteenth of its measured time.
  for (Duration& time : piece_times) time = std::max(time - uncut.round_trip, time / 16);
  const Micros total = std::reduce(piece_times.begin(), piece_times.end());
  const double scale = total > uncut.queued ? uncut.queued / total : 1;
  std::vector<Duration> times;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const auto each =
        std::chrono::round<Duration>(piece_times[i] * scale / static_cast<double>(sizes[i]));
    times.insert(times.end(), sizes[i], std::max(each, shortest_node_time));
  }
  return times;
}

}  // namespace infill
