#pragma once

#include "planner/plan.hpp"

namespace infill {

/// The image of a container whose tenant names none.
inline constexpr const char* missing_image = "YOUR-IMAGE";

/// These stand for an image that holds infill's bundle, and for a command that a tenant does not
/// give.
inline constexpr const char* missing_infill_image = "YOUR-INFILL-IMAGE";
inline constexpr const char* missing_command = "YOUR-COMMAND";

/// A `Cluster` is a placement with the names that its parts have in Kubernetes. Every file of an
/// export is written from one. It refers to the plan, which must outlive it.
struct Cluster {
  struct Gpu {
    const PlannedGpu* planned = nullptr;
    std::string name;  ///< Such as "gpu-3". GPUs are numbered through all the nodes.
    std::string node;  ///< Such as "node-0".
    /// The MIG instances to make: those of the plan, followed by any that only fill the card.
    std::vector<std::string> instances{};
  };

  /// A `Pod` runs one replica or, under infill, all the replicas on a GPU.
  struct Pod {
    std::string name;
    std::size_t gpu = 0;               ///< The index in `gpus`.
    const Outcome* outcome = nullptr;  ///< This is null for a pod of infill.

    /// Returns the index of the pod's MIG instance, if it has one.
    [[nodiscard]] std::optional<std::size_t> instance() const noexcept {
      return outcome != nullptr ? outcome->instance : std::nullopt;
    }
  };

  Cluster(const Plan& planned, const Mode& chosen, const Placement& placed,
          const PlanOptions& options);

  [[nodiscard]] const TenantSpec& spec_of(const Outcome& outcome) const {
    return plan.scenario.tenants[outcome.replica.tenant];
  }
  /// Returns whether one process runs the GPU's tenants, with infill.
  [[nodiscard]] bool runs_infill(const Gpu& gpu) const noexcept {
    return mode.changes_code() && gpu.planned->count == 1;
  }
  /// Returns whether the GPU's tenants are clients of MPS.
  [[nodiscard]] bool runs_mps(const Gpu& gpu) const noexcept {
    return mode.uses_mps() && gpu.planned->tenants.size() > 1;
  }
  /// Returns whether the GPU's tenants start under `infill run`.
  [[nodiscard]] bool runs_gate(const Gpu& gpu) const noexcept {
    return mode.sharing == Sharing::gated && gpu.planned->tenants.size() > 1;
  }
  /// Returns whether the nodes need infill's daemon.
  [[nodiscard]] bool has_daemon() const noexcept { return mode.sharing == Sharing::gated; }
  /// Returns the memory that each of the GPU's tenants may use under `mps-capped`.
  [[nodiscard]] Bytes memory_cap(const PlannedGpu& gpu) const noexcept {
    return plan.scenario.gpu.memory / std::ssize(gpu.tenants);
  }
  /// Returns the tenant whose image and command the pod runs.
  [[nodiscard]] const TenantSpec& program_of(const Pod& pod) const;
  /// Returns the number of nodes that have tenants.
  [[nodiscard]] std::size_t nodes() const noexcept { return gpus.back().planned->node + 1; }

  const Plan& plan;
  const Mode& mode;
  const Placement& placement;
  /// The strategy of NVIDIA's device plugin: "none", "single" or "mixed".
  std::string mig_strategy = "none";
  std::vector<std::string> labels;  ///< A distinct DNS label for each tenant.
  std::vector<Gpu> gpus;
  std::vector<Pod> pods;
};

}  // namespace infill
