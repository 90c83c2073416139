#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/scenario/scenario.hpp"
#include "model/model_device.hpp"

namespace infill {

// Two ways to share a card without infill. A platform takes them in place of a policy.
inline constexpr std::string_view direct = "direct";              ///< A thread and a stream each.
inline constexpr std::string_view time_slicing = "time-slicing";  ///< A process each.

[[nodiscard]] constexpr bool is_policy(std::string_view name) noexcept {
  return name != direct && name != time_slicing;
}

/// One run of some tenants under one policy.
class Executor {
 public:
  struct End {
    std::size_t participant = 0;
    Duration started{};
    Duration finished{};
  };

  virtual ~Executor() = default;

  /// Sets the clock to 0, once everything is ready.
  virtual void start() {}
  [[nodiscard]] virtual Duration now() const = 0;

  /// Submits the participant's request of this index in its profile.
  virtual void submit(std::size_t participant, std::size_t request) = 0;

  /// Runs until a request ends or until `limit`, and appends those that ended.
  virtual void advance(Duration limit, std::vector<End>& ended) = 0;

  /// For how long the participant has had work waiting, and none in flight.
  [[nodiscard]] virtual Duration held(std::size_t /*participant*/) const { return {}; }

  /// Ends the run. On a card, this checks the tenants' outputs.
  virtual void close() {}

  /// The kernels that run during `window`, where they can be seen: on the model.
  virtual void watch(Interval /*window*/) {}
  [[nodiscard]] virtual std::span<const SmUse> watched() const { return {}; }
};

struct Participant {
  std::size_t tenant = 0;  ///< In the scenario.
  std::optional<Duration> target{};
  SmSpan cap{};  ///< On the model: the only SMs that its kernels see, as under an MPS percentage.
};

[[nodiscard]] inline std::vector<TenantConfig> config_of(
    const Scenario& scenario, std::span<const Participant> participants) {
  std::vector<TenantConfig> config;
  for (const auto& [tenant, target, cap] : participants) {
    config.push_back({.target = target, .weight = scenario.tenants[tenant].weight, .lane = cap});
  }
  return config;
}

/// Where a scenario runs: on the model or on a card. The harness is the same for both.
class Platform {
 public:
  virtual ~Platform() = default;

  /// "predicted" or "measured"; "test-driver" for figures that are neither.
  [[nodiscard]] virtual std::string_view source() const = 0;

  /// What the figures rest on.
  [[nodiscard]] virtual std::vector<std::string> assumptions() const = 0;

  /// Returns what the schedulers of the stages so far have warned of, such as a lane not granted.
  [[nodiscard]] virtual std::set<std::string> warnings() const { return {}; }

  [[nodiscard]] virtual Hardware hardware() const = 0;

  /// Whether several stages may run at once.
  [[nodiscard]] virtual bool is_concurrent() const = 0;

  /// The request's time when launched directly, uncut and back to back on the whole device.
  [[nodiscard]] virtual Duration time_alone(std::size_t tenant, std::size_t request) const = 0;

  [[nodiscard]] virtual std::unique_ptr<Executor> open(
      std::string_view policy, std::span<const Participant> participants) const = 0;
};

// The scenario must have its workloads loaded, and outlive the platform.

[[nodiscard]] std::unique_ptr<Platform> make_model_platform(const Scenario& scenario,
                                                            const Conditions& conditions = {});

struct CardOptions {
  int ordinal = 0;
  /// The program that serves tenants in a process of its own, as docs/benchmarks.md describes.
  std::vector<std::string> host{};
};

/// Puts the workloads, which must be built in, on the card. It checks, times and records each
/// alone, sweeps it if the scenario says so, and gives the tenants the profiles that come of that.
/// The host is needed for time-slicing only.
/// @throws NoGpuError, CudaError
[[nodiscard]] std::unique_ptr<Platform> make_card_platform(Scenario& scenario,
                                                           const CardOptions& options = {});

/// Has the host run every workload, and gives the tenants the profiles that it records of its own.
[[nodiscard]] std::unique_ptr<Platform> make_host_platform(Scenario& scenario,
                                                           const CardOptions& options);

/// Is a host of built-in workloads, until standard input ends.
void serve_as_host();

}  // namespace infill
