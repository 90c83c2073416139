#include <array>

#include "planner/export/parts.hpp"

namespace infill {
namespace {

constexpr const char* mig_config_map = "infill-mig-parted";

// Returns mig-parted's list for one node. It names every device, and leaves unplanned ones whole.
Json node_layout(const Cluster& cluster, std::size_t node) {
  using Counts = std::map<std::string, int>;
  std::vector<Counts> cards(cluster.plan.node_gpus);
  for (const Cluster::Gpu& gpu : cluster.gpus) {
    if (gpu.planned->node != node) continue;
    for (const std::string& instance : gpu.instances) ++cards[gpu.planned->slot][instance];
  }
  // The single strategy needs all the cards of a node to be alike.
  if (cluster.mig_strategy == "single") std::ranges::fill(cards, Counts(cards[0]));
  std::map<Counts, std::vector<std::size_t>, std::greater<>> devices;
  for (std::size_t slot = 0; slot < cards.size(); ++slot) devices[cards[slot]].push_back(slot);
  Json list;
  for (const auto& [counts, slots] : devices) {
    list.push_back({{"devices", slots}, {"mig-enabled", !counts.empty()}});
    if (!counts.empty()) list.back()["mig-devices"] = counts;
  }
  return list;
}

FolderEntry mig_parted(const Cluster& cluster) {
  Json configs;
  // The operator gives this to each node that has no label yet, and fails if it is missing.
  configs["all-disabled"][0] = {{"devices", "all"}, {"mig-enabled", false}};
  for (const Cluster::Gpu& gpu : cluster.gpus) {
    if (!configs.contains(gpu.node)) configs[gpu.node] = node_layout(cluster, gpu.planned->node);
  }
  return yaml_file("setup/mig-parted.yaml",
                   std::array{Json{{"version", "v1"}, {"mig-configs", configs}}});
}

}  // namespace

Json operator_values(const Cluster& cluster) {
  // The operator sets the plugin's strategy itself, whatever the plugin's own file says. Its chart
  // has no "none", and "single" does nothing while MIG is off.
  Json values = {{"mig", {{"strategy", cluster.mig_strategy == "mixed" ? "mixed" : "single"}}}};
  if (cluster.mig_strategy != "none")
    values["migManager"]["config"] = {{"name", mig_config_map}, {"default", "all-disabled"}};
  return values;
}

Files node_setup(const Cluster& cluster) {
  Json values = operator_values(cluster);
  // The plugin and the DRA driver would each hand out the same GPUs.
  values["devicePlugin"]["enabled"] = false;
  Json driver = {{"nvidiaDriverRoot", "/run/nvidia/driver"}, {"gpuResourcesEnabledOverride", true}};
  if (cluster.mode.uses_mps()) driver["featureGates"]["MPSSupport"] = true;
  Files files = {yaml_file("setup/gpu-operator-values.yaml", {&values, 1}),
                 yaml_file("setup/dra-driver-values.yaml", {&driver, 1})};
  if (cluster.mig_strategy == "none") return files;
  files.push_back(mig_parted(cluster));
  const Json map = config_map(mig_config_map, {{"config.yaml", files.back().text}});
  files.push_back(yaml_file("setup/mig-config-map.yaml", {&map, 1}));
  return files;
}

}  // namespace infill
