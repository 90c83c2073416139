// Under the mode `run`, each node has a daemon, and each pod that shares a GPU starts its program
// through `infill run`. They meet at a socket in a folder of the node's.

#include <fmt/format.h>

#include "node/run/paths.hpp"
#include "planner/export/parts.hpp"
#include "profiler/occupancy.hpp"

namespace infill {
namespace {

constexpr const char* bundle = "/opt/infill";
constexpr int metrics_port = 9465;
// The daemon admits this Unix group, which the pods are given whatever their user is.
constexpr int socket_group = 19465;

Json socket_volume() {
  return {{"name", "infill-socket"},
          {"hostPath", {{"path", node::system_folder}, {"type", "DirectoryOrCreate"}}}};
}

Json mount(const char* volume, const char* path, bool is_read_only) {
  return {{"name", volume}, {"mountPath", path}, {"readOnly", is_read_only}};
}

// A card has up to a tenth less memory than its name says, so the daemon could refuse guarantees
// that nearly fill it. Limits alone then keep the tenants to the plan.
const char* memory_option(const Cluster& cluster, const PlannedGpu& gpu) {
  Bytes total = 0;
  for (const Outcome& outcome : gpu.tenants) total += cluster.spec_of(outcome).memory;
  return total <= cluster.plan.scenario.gpu.memory / 10 * 9 ? "--memory" : "--memory-limit";
}

std::string program() { return fmt::format("{}/bin/infill", bundle); }

}  // namespace

Json daemon_set() {
  Json container = {{"name", "daemon"},
                    {"image", missing_infill_image},
                    {"command",
                     {program(), "daemon", "--group", std::to_string(socket_group), "--metrics",
                      fmt::format("0.0.0.0:{}", metrics_port)}}};
  // These give the daemon NVML for every GPU, without taking one from the scheduler.
  container["env"][0] = {{"name", "NVIDIA_VISIBLE_DEVICES"}, {"value", "all"}};
  container["env"][1] = {{"name", "NVIDIA_DRIVER_CAPABILITIES"}, {"value", "utility"}};
  container["ports"][0] = {{"name", "metrics"}, {"containerPort", metrics_port}};
  container["livenessProbe"]["httpGet"] = {{"path", "/health"}, {"port", "metrics"}};
  container["resources"]["requests"] = {{"cpu", "50m"}, {"memory", "64Mi"}};
  container["volumeMounts"][0] = mount("infill-socket", node::system_folder, false);

  // NVML names processes by the node's ids, so the daemon must see those.
  Json spec = {{"hostPID", true}, {"runtimeClassName", "nvidia"}};
  spec["nodeSelector"]["nvidia.com/gpu.present"] = "true";
  spec["tolerations"][0] = gpu_toleration();
  spec["containers"][0] = container;
  spec["volumes"][0] = socket_volume();

  const Json selector = {{"infill/daemon", "true"}};
  const Json annotations = {{"prometheus.io/scrape", "true"},
                            {"prometheus.io/port", std::to_string(metrics_port)}};
  return {
      {"apiVersion", "apps/v1"},
      {"kind", "DaemonSet"},
      {"metadata", metadata_of("infill-daemon")},
      {"spec",
       {{"selector", {{"matchLabels", selector}}},
        {"template",
         {{"metadata", {{"labels", selector}, {"annotations", annotations}}}, {"spec", spec}}}}}};
}

void put_behind_gate(Json& spec, const Cluster& cluster, const Cluster::Pod& pod,
                     const Outcome& outcome) {
  const TenantSpec& tenant = cluster.spec_of(outcome);
  std::vector<std::string> command = {program(), "run", "--name", pod.name};
  // The gate is given the target that the trials gave it, which leaves the headroom.
  if (outcome.bound) {
    command.insert(
        command.end(),
        {"--p99",
         fmt::format("{}us",
                     std::chrono::ceil<std::chrono::microseconds>(*outcome.bound).count())});
  } else {
    command.insert(command.end(), {"--weight", fmt::to_string(tenant.weight)});
  }
  command.insert(command.end(), {memory_option(cluster, *cluster.gpus[pod.gpu].planned),
                                 fmt::format("{}Mi", ceil_div(tenant.memory, MiB)), "--"});
  command.insert(command.end(), tenant.command.begin(), tenant.command.end());
  if (tenant.command.empty()) command.emplace_back(missing_command);

  Json& container = spec["containers"][0];
  container["command"] = command;
  container["volumeMounts"] = {mount("infill", bundle, true),
                               mount("infill-socket", node::system_folder, true)};
  // Each pod has its own copy of infill, so an upgrade never changes a file that is in use.
  Json copier = {{"name", pod.name == "infill" ? "copy-infill" : "infill"},
                 {"image", missing_infill_image},
                 {"command", {"cp", "-R", fmt::format("{}/.", bundle), "/copy"}}};
  copier["volumeMounts"][0] = mount("infill", "/copy", false);
  spec["initContainers"][0] = copier;
  spec["volumes"] = {Json{{"name", "infill"}, {"emptyDir", Json::object()}}, socket_volume()};
  spec["securityContext"]["supplementalGroups"][0] = socket_group;
}

FolderEntry infill_dockerfile() {
  return {"setup/Dockerfile", OutputKind::any,
          fmt::format("FROM debian:12-slim\nCOPY bin/infill {0}/bin/\nCOPY lib {0}/lib\n", bundle)};
}

}  // namespace infill
