// Under Dynamic Resource Allocation, all the pods that name one ResourceClaim get the same devices.
// A claim for each planned GPU therefore keeps its tenants together, and the others away.

#include <fmt/format.h>

#include <infill/error.hpp>

#include "planner/export/parts.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill {
namespace {

constexpr std::size_t most_devices_in_a_claim = 32;

std::string request_for(std::size_t instance) { return fmt::format("instance-{}", instance); }

Json mig_devices(const Cluster::Gpu& gpu) {
  Json devices;
  for (std::size_t i = 0; i < gpu.instances.size(); ++i) {
    const std::string test =
        fmt::format("device.attributes['gpu.nvidia.com'].profile == '{}'", gpu.instances[i]);
    const Json selector = {{"cel", {{"expression", test}}}};
    devices["requests"][i] = {
        {"name", request_for(i)},
        {"exactly",
         {{"deviceClassName", "mig.nvidia.com"}, {"selectors", Json::array({selector})}}}};
  }
  devices["constraints"][0] = {{"matchAttribute", "gpu.nvidia.com/parentUUID"}};
  return devices;
}

Json whole_devices(const Cluster& cluster, const Cluster::Gpu& gpu) {
  const PlannedGpu& planned = *gpu.planned;
  if (planned.count > most_devices_in_a_claim) {
    throw InputError(
        fmt::format("--export: {} takes {} GPUs, and a claim holds {}. Give it the `gpus` of one "
                    "node, and `copies`",
                    tenant_label(cluster.spec_of(planned.tenants[0]).name), planned.count,
                    most_devices_in_a_claim));
  }
  Json devices;
  devices["requests"][0] = {
      {"name", "gpu"},
      {"exactly", {{"deviceClassName", "gpu.nvidia.com"}, {"count", planned.count}}}};
  // Without a configuration, the pods of a claim take turns.
  if (!cluster.runs_mps(gpu)) return devices;
  Json sharing = {{"strategy", "MPS"}};
  if (cluster.mode.sharing == Sharing::capped_mps) {
    const Bytes memory = cluster.memory_cap(planned);
    sharing["mpsConfig"] = {{"defaultActiveThreadPercentage", planned.tenants[0].percentage},
                            {"defaultPinnedDeviceMemoryLimit", fmt::format("{}Mi", memory / MiB)}};
  }
  const Json parameters = {
      {"apiVersion", "resource.nvidia.com/v1beta1"}, {"kind", "GpuConfig"}, {"sharing", sharing}};
  devices["config"][0] = {{"requests", Json::array({"gpu"})},
                          {"opaque", {{"driver", "gpu.nvidia.com"}, {"parameters", parameters}}}};
  return devices;
}

// Returns rules that put the pods of one planned node on one real node, which no other planned node
// shares. They need no labels on the nodes, so the pods can move to a spare one.
Json own_node(const std::string& node) {
  const auto rule = [](const Json& expressions) {
    const Json term = {{"labelSelector", {{"matchExpressions", expressions}}},
                       {"topologyKey", "kubernetes.io/hostname"}};
    return Json{{"requiredDuringSchedulingIgnoredDuringExecution", Json::array({term})}};
  };
  const auto compared = [&](const char* how) {
    return Json{{"key", "infill/node"}, {"operator", how}, {"values", Json::array({node})}};
  };
  const Json is_planned = {{"key", "infill/node"}, {"operator", "Exists"}};
  return {{"podAffinity", rule(Json::array({compared("In")}))},
          {"podAntiAffinity", rule(Json::array({is_planned, compared("NotIn")}))}};
}

}  // namespace

FolderEntry dra_workloads(const Cluster& cluster, const TenantFiles& tenants) {
  std::vector<Json> documents = tenants.config_maps;
  if (cluster.has_daemon()) documents.push_back(daemon_set());
  for (const Cluster::Gpu& gpu : cluster.gpus) {
    documents.push_back(
        {{"apiVersion", "resource.k8s.io/v1"},
         {"kind", "ResourceClaim"},
         {"metadata", metadata_of(gpu.name)},
         {"spec",
          {{"devices", gpu.instances.empty() ? whole_devices(cluster, gpu) : mig_devices(gpu)}}}});
  }
  // Left to itself, the scheduler could put spread replicas on one node, or leave no node with room
  // for a tenant of several GPUs. Other plans run on any nodes that have the GPUs.
  const bool has_node_rules = std::ranges::any_of(
      cluster.plan.scenario.tenants,
      [](const TenantSpec& one) { return one.min_replicas > 1 || one.gpu_count() > 1; });
  for (const Cluster::Pod& pod : cluster.pods) {
    const Cluster::Gpu& gpu = cluster.gpus[pod.gpu];
    Json& spec =
        documents.emplace_back(deployment_of(cluster, pod, tenants))["spec"]["template"]["spec"];
    Json use = {{"name", "gpu"}};
    if (const std::optional<std::size_t> instance = pod.instance())
      use["request"] = request_for(*instance);
    spec["containers"][0]["resources"]["claims"][0] = use;
    spec["resourceClaims"][0] = {{"name", "gpu"}, {"resourceClaimName", gpu.name}};
    if (cluster.nodes() == 1) continue;
    if (cluster.mig_strategy != "none") {
      spec["nodeSelector"] = {{"nvidia.com/mig.config", gpu.node}};
    } else if (has_node_rules) {
      spec["affinity"] = own_node(gpu.node);
    }
  }
  return yaml_file(workloads_file, documents);
}

}  // namespace infill
