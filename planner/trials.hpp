#pragma once

#include <map>
#include <mutex>

#include "bench/study/load.hpp"
#include "profiler/cards/mig.hpp"

namespace infill {

/// Tenants of a scenario, by index.
using TenantSet = std::vector<std::size_t>;

/// What a tenant gets where it is placed.
struct Outcome {
  std::size_t tenant = 0;
  double share = 0;  ///< As a part of what a whole GPU does for it.
  double completed_per_s = 0;
  std::optional<Duration> p50{};
  std::optional<Duration> p99{};
  std::int64_t offered = 0;
  bool is_served =
      false;  ///< It keeps up and meets any target; or as batch work, it gets its share.
  std::optional<std::size_t> instance{};  ///< In the GPU's MIG layout.
};

/// One GPU of a plan.
struct PlannedGpu {
  std::vector<Outcome> tenants{};
  std::vector<std::string> layout{};  ///< Its MIG instances.
  std::string failure{};              ///< Why it does not serve them all; empty if it does.

  [[nodiscard]] bool works() const noexcept { return failure.empty(); }
};

/// How the tenants on one card or instance share it.
enum class Sharing : std::uint8_t { in_turn, mps, capped_mps, infill };

inline constexpr std::size_t max_mps_clients = 48;

/// The percentage that Kubernetes' device plugin gives each of its replicas.
[[nodiscard]] constexpr int mps_percentage(std::size_t replicas) noexcept {
  return 100 / static_cast<int>(replicas);
}

/// The SMs that such a client sees: whole pairs.
[[nodiscard]] constexpr int mps_sms(int sms, int percentage) noexcept {
  return std::max(2, sms * percentage / 100 / 2 * 2);
}

/// Runs sets of a scenario's tenants on the model, each tenant always with the same arrivals and
/// target. Any thread may call it.
class Trials {
 public:
  /// A tenant that always has work is served if it gets `least_share`.
  Trials(const Scenario& scenario, double least_share);

  [[nodiscard]] const Scenario& scenario() const noexcept { return scenario_; }
  [[nodiscard]] std::span<const MigProfile> mig() const noexcept { return mig_; }
  [[nodiscard]] std::optional<Duration> target(std::size_t tenant) const {
    return targets_[tenant];
  }
  /// The part of a GPU's time that it must have.
  [[nodiscard]] double load(std::size_t tenant) const { return loads_[tenant]; }

  /// On the whole card, or on one of its instances. A run of several tenants stops once one of them
  /// has failed, and then has no figures.
  [[nodiscard]] const PlannedGpu& run(Sharing sharing, TenantSet tenants,
                                      const MigProfile* instance = nullptr) const;

 private:
  struct Device {
    Scenario scenario;
    std::unique_ptr<Platform> platform{};
  };

  [[nodiscard]] std::string memory_failure(Sharing sharing, const TenantSet& tenants,
                                           Bytes memory) const;
  [[nodiscard]] std::vector<TenantRun> simulate(Sharing sharing, const TenantSet& tenants,
                                                const MigProfile* instance) const;
  [[nodiscard]] PlannedGpu judge(const std::vector<TenantRun>& runs) const;

  const Scenario& scenario_;
  double least_share_;
  std::vector<MigProfile> mig_;
  std::unique_ptr<Platform> one_process_;
  std::unique_ptr<Platform> processes_;
  std::map<const MigProfile*, Device> instances_;
  std::vector<std::optional<Duration>> targets_;
  std::vector<double> loads_;

  mutable std::mutex mutex_;
  mutable std::map<std::tuple<Sharing, const MigProfile*, TenantSet>, PlannedGpu> known_;
};

}  // namespace infill
