#include <fmt/format.h>

#include "base/text.hpp"
#include "planner/export/parts.hpp"
#include "profiler/occupancy.hpp"

namespace infill {
namespace {

using Variables = std::map<std::string, std::string>;

Variables mps_variables(const Cluster& cluster, const PlannedGpu& gpu, const Outcome& outcome) {
  const auto has_target = [&](const Outcome& one) { return cluster.spec_of(one).has_target(); };
  const bool yields = !has_target(outcome) && std::ranges::any_of(gpu.tenants, has_target);
  const Bytes mebibytes = cluster.mode.sharing == Sharing::capped_mps
                              ? cluster.memory_cap(gpu) / MiB
                              : ceil_div(cluster.spec_of(outcome).memory, MiB);
  return {{"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", std::to_string(outcome.percentage)},
          {"CUDA_MPS_CLIENT_PRIORITY", yields ? "1" : "0"},
          {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", fmt::format("0={}M", mebibytes)}};
}

}  // namespace

Json gpu_toleration() {
  return {{"key", "nvidia.com/gpu"}, {"operator", "Exists"}, {"effect", "NoSchedule"}};
}

Json deployment_of(const Cluster& cluster, const Cluster::Pod& pod, const TenantFiles& tenants) {
  const Cluster::Gpu& gpu = cluster.gpus[pod.gpu];
  const TenantSpec& program = cluster.program_of(pod);
  Json container = {{"name", pod.name},
                    {"image", program.image.empty() ? missing_image : program.image}};
  if (!program.command.empty()) container["command"] = program.command;
  Json spec = {{"tolerations", Json::array({gpu_toleration()})}};

  const Json selector = {{"infill/pod", pod.name}};
  Json metadata = {{"labels", selector}};
  Json& labels = metadata["labels"];
  labels["infill/gpu"] = gpu.name;
  labels["infill/node"] = gpu.node;
  Variables variables;
  if (pod.outcome != nullptr) {
    labels["infill/tenant"] = cluster.labels[pod.outcome->replica.tenant];
    metadata["annotations"]["infill/tenant"] =
        printable(cluster.plan.name_of(pod.outcome->replica), 256);
    if (cluster.runs_mps(gpu)) variables = mps_variables(cluster, *gpu.planned, *pod.outcome);
  } else {
    for (const Outcome& outcome : gpu.planned->tenants)
      labels["tenant.infill/" + cluster.labels[outcome.replica.tenant]] = "true";
    variables["INFILL_TENANTS"] = "/etc/infill/tenants.toml";
    container["volumeMounts"][0] = {
        {"name", "tenants"}, {"mountPath", "/etc/infill"}, {"readOnly", true}};
    spec["volumes"][0] = tenants.volumes.at(pod.gpu);
  }
  for (const auto& [name, value] : variables)
    container["env"].push_back({{"name", name}, {"value", value}});
  spec["containers"][0] = container;
  if (pod.outcome != nullptr && cluster.runs_gate(gpu))
    put_behind_gate(spec, cluster, pod, *pod.outcome);

  return {{"apiVersion", "apps/v1"},
          {"kind", "Deployment"},
          {"metadata", metadata_of(pod.name)},
          {"spec",
           {{"replicas", 1},
            // A rolling update would put two copies on a GPU that has memory for one.
            {"strategy", {{"type", "Recreate"}}},
            {"selector", {{"matchLabels", selector}}},
            {"template", {{"metadata", metadata}, {"spec", spec}}}}}};
}

}  // namespace infill
