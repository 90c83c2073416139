#pragma once

#include "planner/export/cluster.hpp"
#include "planner/export/yaml.hpp"

// Declares the parts of an export, each of which has a source file. docs/kubernetes.md describes
// the files that they write.

namespace infill {

using Files = std::vector<FolderEntry>;

inline constexpr const char* workloads_file = "workloads.yaml";

// tenant_files.cpp

/// `TenantFiles` holds what the pods of infill read.
struct TenantFiles {
  Files files{};
  std::vector<Json> config_maps{};  ///< The same files, for Kubernetes.
  /// The volume that has a GPU's tenant file and profiles, by the GPU's index in the cluster.
  std::map<std::size_t, Json> volumes{};
};

/// Returns nothing unless the mode is infill.
[[nodiscard]] TenantFiles tenant_files(const Cluster& cluster);

// deployments.cpp

/// Returns the toleration that lets a pod run on a node that is kept for GPU work.
[[nodiscard]] Json gpu_toleration();

/// Returns the pod's Deployment, apart from how it gets its GPU.
[[nodiscard]] Json deployment_of(const Cluster& cluster, const Cluster::Pod& pod,
                                 const TenantFiles& tenants);

// daemon_set.cpp

/// Returns the DaemonSet of `infill daemon`.
[[nodiscard]] Json daemon_set();

/// Changes the specification of a tenant's pod so that its command starts under `infill run`.
void put_behind_gate(Json& spec, const Cluster& cluster, const Cluster::Pod& pod,
                     const Outcome& outcome);

/// Returns the Dockerfile of the image that the DaemonSet and those pods need.
[[nodiscard]] FolderEntry infill_dockerfile();

// dra.cpp

/// Returns the claims, ConfigMaps and Deployments for a cluster with Dynamic Resource Allocation.
[[nodiscard]] FolderEntry dra_workloads(const Cluster& cluster, const TenantFiles& tenants);

// node_setup.cpp

/// Returns the values of the GPU Operator's chart that do not depend on how GPUs are handed out.
[[nodiscard]] Json operator_values(const Cluster& cluster);

/// Returns the files that prepare the nodes for DRA, and the MIG layouts.
[[nodiscard]] Files node_setup(const Cluster& cluster);

// device_plugin.cpp

/// Returns the files for a cluster that has NVIDIA's device plugin in place of DRA.
[[nodiscard]] Files device_plugin_files(const Cluster& cluster, const TenantFiles& tenants);

// instructions.cpp

/// Returns the steps that apply the export, and what its files cannot promise.
[[nodiscard]] FolderEntry instructions(const Cluster& cluster);

}  // namespace infill
