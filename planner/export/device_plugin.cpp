// The device plugin has one configuration for a whole node, and chooses each pod's GPU itself.
// These files therefore keep a pod to its planned node, but not to its planned neighbours.

#include "planner/export/parts.hpp"

namespace infill {
namespace {

constexpr const char* plugin_config_map = "infill-device-plugin";
constexpr const char* mps_pipes = "/tmp/nvidia-mps";

std::string resource_of(const Cluster& cluster, const Cluster::Pod& pod) {
  const std::optional<std::size_t> instance = pod.instance();
  if (!instance || cluster.mig_strategy == "single") return "nvidia.com/gpu";
  return "nvidia.com/mig-" + cluster.gpus[pod.gpu].instances[*instance];
}

// Returns the plugin's configuration of each node. It advertises every device of a kind as many
// times as the fullest of them has pods. The plugin's own MPS always has equal caps, so the other
// modes of MPS are configured as time-slicing, which does nothing but let several pods have one
// GPU.
std::map<std::string, Json> node_configs(const Cluster& cluster) {
  std::map<std::string, std::map<std::string, std::ptrdiff_t>> sharers;
  for (const Cluster::Pod& pod : cluster.pods) {
    const Cluster::Gpu& gpu = cluster.gpus[pod.gpu];
    std::ptrdiff_t& most = sharers[gpu.node][resource_of(cluster, pod)];
    if (pod.outcome != nullptr) {
      most = std::max(most, std::ranges::count(gpu.planned->tenants, pod.outcome->instance,
                                               &Outcome::instance));
    }
  }
  const char* const method = cluster.mode.sharing == Sharing::capped_mps ? "mps" : "timeSlicing";
  std::map<std::string, Json> configs;
  for (const auto& [node, resources] : sharers) {
    Json& config =
        configs[node] = {{"version", "v1"}, {"flags", {{"migStrategy", cluster.mig_strategy}}}};
    for (const auto& [name, count] : resources) {
      if (count > 1)
        config["sharing"][method]["resources"].push_back({{"name", name}, {"replicas", count}});
    }
  }
  return configs;
}

// Lets the pod reach an MPS daemon that the user runs on the node.
void join_mps_daemon(Json& spec) {
  spec["hostIPC"] = true;
  spec["volumes"][0] = {{"name", "mps"}, {"hostPath", {{"path", mps_pipes}}}};
  Json& container = spec["containers"][0];
  container["env"].push_back({{"name", "CUDA_MPS_PIPE_DIRECTORY"}, {"value", mps_pipes}});
  container["volumeMounts"][0] = {{"name", "mps"}, {"mountPath", mps_pipes}};
}

}  // namespace

Files device_plugin_files(const Cluster& cluster, const TenantFiles& tenants) {
  std::vector<Json> workloads = tenants.config_maps;
  if (cluster.has_daemon()) workloads.push_back(daemon_set());
  for (const Cluster::Pod& pod : cluster.pods) {
    const Cluster::Gpu& gpu = cluster.gpus[pod.gpu];
    Json& spec =
        workloads.emplace_back(deployment_of(cluster, pod, tenants))["spec"]["template"]["spec"];
    spec["containers"][0]["resources"]["limits"][resource_of(cluster, pod)] = gpu.planned->count;
    spec["nodeSelector"] = {{"nvidia.com/device-plugin.config", gpu.node}};
    if (cluster.runs_mps(gpu) && cluster.mode.sharing != Sharing::capped_mps) join_mps_daemon(spec);
  }
  Files files = {yaml_file(std::string("device-plugin/") + workloads_file, workloads)};

  std::map<std::string, Json> configs = node_configs(cluster);
  configs["unplanned"] = {{"version", "v1"}};
  std::map<std::string, std::string> texts;
  for (const auto& [node, config] : configs) {
    files.push_back(yaml_file("device-plugin/" + node + ".yaml", {&config, 1}));
    texts[node] = files.back().text;
  }
  const Json map = config_map(plugin_config_map, texts);
  files.push_back(yaml_file("device-plugin/config-map.yaml", {&map, 1}));
  Json values = operator_values(cluster);
  values["devicePlugin"]["config"] = {{"name", plugin_config_map}, {"default", "unplanned"}};
  files.push_back(yaml_file("device-plugin/gpu-operator-values.yaml", {&values, 1}));
  return files;
}

}  // namespace infill
