#include <fmt/format.h>

#include "base/text.hpp"
#include "planner/choice.hpp"
#include "planner/export/parts.hpp"

namespace infill {
namespace {

// Returns a command for each planned node that gives it a label with its name.
std::string label_commands(const Cluster& cluster, const char* label) {
  std::string text;
  for (std::size_t node = 0; node < cluster.nodes(); ++node)
    text += fmt::format("  kubectl label --overwrite node NODE_{0} {1}=node-{0}\n", node, label);
  return text;
}

std::string mig_steps(const Cluster& cluster) {
  if (cluster.mig_strategy == "none") return "";
  return "  kubectl apply -n gpu-operator -f setup/mig-config-map.yaml\n" +
         label_commands(cluster, "nvidia.com/mig.config");
}

std::string gate_steps() {
  return fmt::format(
      "\nTenants that share a GPU start under `infill run`, and reach their node's daemon through "
      "a\n"
      "hostPath. This is cooperative scheduling, and no security boundary. Both need an image "
      "with\n"
      "infill. In a checkout of infill, with this folder as EXPORT and your own name for IMAGE:\n\n"
      "  make bundle && docker build -t IMAGE -f EXPORT/setup/Dockerfile dist && docker push "
      "IMAGE\n"
      "  sed -i 's|{}|IMAGE|' EXPORT/workloads.yaml EXPORT/device-plugin/workloads.yaml\n\n"
      "`infill run` runs in each tenant's own image, whose glibc must be as new as that of the "
      "machine\n"
      "that made the bundle.\n",
      missing_infill_image);
}

std::string limits_of_plugin(const Cluster& cluster) {
  const Mode& mode = cluster.mode;
  if (mode.is_exclusive || mode.changes_code())
    return "Each pod has its device to itself, so these files carry out the plan too.\n";
  std::string text =
      "These files CANNOT PROMISE the plan. The plugin offers every GPU of a node equally often, "
      "and\n"
      "chooses each pod's GPU itself. Other tenants than planned may meet, run out of memory and "
      "miss\n"
      "their targets. One that needs whole cards may get shared ones.\n";
  if (mode.sharing == Sharing::capped_mps)
    text +=
        "Every client gets the cap of its node's fullest GPU, which may be less than planned.\n";
  if (mode.uses_mps() && mode.sharing != Sharing::capped_mps) {
    text +=
        "Run an MPS daemon of your own on each node, with its pipes in /tmp/nvidia-mps. The pods "
        "reach\n"
        "it by hostIPC and a hostPath, so their namespace needs PodSecurity's level "
        "`privileged`.\n";
  }
  return text;
}

}  // namespace

FolderEntry instructions(const Cluster& cluster) {
  const Plan& plan = cluster.plan;
  std::string text = fmt::format(
      "This folder carries out a PREDICTED plan: {} on {} of the kind {}, in nodes of {}.\n",
      cluster.mode.name, count_gpus(cluster.placement.gpu_count()),
      printable(plan.scenario.gpu.name), plan.node_gpus);
  if (!plan.tests(cluster.placement))
    text += "Its targets are UNTESTED: the plan's report says why.\n";
  if (cluster.placement.spare_gpus > 0) {
    text += fmt::format(
        "That includes {} to spare, which nothing claims. Where nodes are labelled below, give "
        "a\nspare the labels of a lost one.\n",
        count_gpus(cluster.placement.spare_gpus));
  }
  text +=
      "The pods take any NVIDIA GPU. If the cluster has other kinds, add a nodeSelector.\n"
      "\nFirst add NVIDIA's charts to Helm as the repository `nvidia`, as the GPU Operator's guide "
      "says.\n"
      "A claim cannot be changed, so also remove any earlier plan:\n\n"
      "  kubectl delete deployments,daemonsets,resourceclaims,configmaps -l "
      "app.kubernetes.io/managed-by=infill\n";
  if (cluster.has_daemon()) text += gate_steps();
  constexpr const char* helm = "helm upgrade --install --reuse-values --create-namespace";
  text += fmt::format(
      "\nWith DRA, on Kubernetes 1.34 or later. The pods {4}, and "
      "the\n"
      "namespaces of the two charts need `privileged`.\n\n"
      "  {0} gpu-operator nvidia/gpu-operator -n gpu-operator -f setup/gpu-operator-values.yaml\n"
      "{1}"
      "  {0} dra nvidia/nvidia-dra-driver-gpu -n nvidia-dra -f setup/dra-driver-values.yaml\n"
      "  kubectl apply -f workloads.yaml\n"
      "\nWithout DRA, with the device plugin:\n\n"
      "  {0} gpu-operator nvidia/gpu-operator -n gpu-operator -f "
      "device-plugin/gpu-operator-values.yaml\n"
      "{1}"
      "  kubectl apply -n gpu-operator -f device-plugin/config-map.yaml\n"
      "{2}"
      "  kubectl apply -f device-plugin/workloads.yaml\n\n{3}",
      helm, mig_steps(cluster), label_commands(cluster, "nvidia.com/device-plugin.config"),
      limits_of_plugin(cluster),
      cluster.has_daemon() ? "need PodSecurity's level `privileged`"
                           : "meet PodSecurity's level `baseline`");
  if (cluster.mode.changes_code()) {
    text +=
        "\nEach pod of infill must load the tenants in the file that $INFILL_TENANTS names. To use "
        "Ray\n"
        "Serve instead: serve run infill.ray:application layout=ray-layout.toml\n";
  }
  return {"README.txt", OutputKind::any, text};
}

}  // namespace infill
