#include "planner/placement/nodes.hpp"

#include <set>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "profiler/occupancy.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill {
namespace {

constexpr std::size_t usual_node_gpus = 8;

struct Node {
  std::size_t used = 0;
  std::set<std::size_t> spread_tenants{};
};

// Returns the tenants whose replicas on this GPU must not meet another on their node.
std::set<std::size_t> spread_tenants(const PlannedGpu& gpu, const Scenario& scenario) {
  std::set<std::size_t> tenants;
  for (const Outcome& outcome : gpu.tenants) {
    const Replica& replica = outcome.replica;
    if (stay_apart(replica, {replica.tenant, 1}, scenario)) tenants.insert(replica.tenant);
  }
  return tenants;
}

}  // namespace

std::size_t NodeOptions::size_for(const Scenario& scenario) const {
  const TenantSpec& largest =
      *std::ranges::max_element(scenario.tenants, {}, &TenantSpec::gpu_count);
  const auto most = static_cast<std::size_t>(largest.gpu_count());
  if (gpus && most > *gpus) {
    throw InputError(fmt::format(
        "--node-gpus: {} takes {} GPUs on one node, and a node has {}. Choose larger nodes, or "
        "give it `gpus = {}` and `copies` for its nodes",
        tenant_label(largest.name), most, *gpus, *gpus));
  }
  return gpus.value_or(std::max(usual_node_gpus, most));
}

void assign_nodes(Placement& placement, const Scenario& scenario, const NodeOptions& options) {
  const std::size_t size = options.size_for(scenario);
  // The GPUs that are hardest to place go first, each on the first node that can take it.
  std::ranges::stable_sort(placement.gpus, std::greater(), [&](const PlannedGpu& gpu) {
    return std::pair(gpu.count, spread_tenants(gpu, scenario).size());
  });
  std::vector<Node> nodes;
  for (PlannedGpu& gpu : placement.gpus) {
    std::set<std::size_t> spread = spread_tenants(gpu, scenario);
    auto node = std::ranges::find_if(nodes, [&](const Node& one) {
      return one.used + gpu.count <= size && std::ranges::none_of(spread, [&](std::size_t tenant) {
               return one.spread_tenants.contains(tenant);
             });
    });
    if (node == nodes.end()) node = nodes.emplace(nodes.end());
    gpu.node = static_cast<std::size_t>(node - nodes.begin());
    gpu.slot = std::exchange(node->used, node->used + gpu.count);
    node->spread_tenants.merge(spread);
  }
  std::ranges::sort(placement.gpus, {},
                    [](const PlannedGpu& gpu) { return std::pair(gpu.node, gpu.slot); });

  placement.spare_gpus = options.spare_gpus();
  placement.needed += placement.spare_gpus;
  placement.nodes = options.gpus ? nodes.size() + options.spares
                                 : std::max(nodes.size(), ceil_div(placement.gpu_count(), size));
}

}  // namespace infill
