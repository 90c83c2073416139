#pragma once

#include <limits>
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

// `Platform::open` takes these names in place of a policy. None of them uses infill's scheduler.
// `direct` gives each tenant a thread and a stream, and the others give each a process.
inline constexpr std::string_view direct = "direct";
inline constexpr std::string_view time_slicing = "time-slicing";
inline constexpr std::string_view under_run = "run";  ///< Time-slicing under `infill run`.
inline constexpr std::string_view plain_mps = "mps";
/// MPS with batch work on the lower of its two priorities.
inline constexpr std::string_view mps_priorities = "mps-priorities";

[[nodiscard]] constexpr bool uses_mps(std::string_view name) noexcept {
  return name == plain_mps || name == mps_priorities;
}
/// Returns whether the tenants are processes that take turns on the GPU.
[[nodiscard]] constexpr bool takes_turns(std::string_view name) noexcept {
  return name == time_slicing || name == under_run;
}
[[nodiscard]] constexpr bool is_policy(std::string_view name) noexcept {
  return name != direct && !takes_turns(name) && !uses_mps(name);
}

/// An `Executor` runs some tenants' requests under one policy, for one run. Its members name a
/// tenant by its index among the run's participants.
class Executor {
 public:
  /// An `End` reports a finished request, with times on the executor's clock.
  struct End {
    std::size_t participant = 0;
    Duration started{};
    Duration finished{};
  };

  virtual ~Executor() = default;

  /// Picks the model's noise. A card has its own.
  virtual void seed(std::uint64_t /*seed*/) {}

  /// Sets the clock to 0. Call this once everything is ready.
  virtual void start() {}
  [[nodiscard]] virtual Duration now() const = 0;

  /// Submits a request. `request` is an index into the requests of the participant's profile.
  virtual void submit(std::size_t participant, std::size_t request) = 0;

  /// Runs until a request ends or the clock reaches `limit`, and appends the finished requests to
  /// `ended`.
  virtual void advance(Duration limit, std::vector<End>& ended) = 0;

  /// Returns the total time for which the participant has had work waiting and nothing in flight.
  [[nodiscard]] virtual Duration held(std::size_t /*participant*/) const { return {}; }

  /// Returns the number of SMs that the participant's narrow lane has now, or 0 if it has none.
  [[nodiscard]] virtual int lane_sms(std::size_t /*participant*/) const { return 0; }

  /// Returns the part of its running time that a participant which should keep to a narrow lane
  /// spent on the whole device. Returns nullopt without such a lane. Only the model gives this.
  [[nodiscard]] virtual std::optional<double> off_lane_share(std::size_t /*participant*/) const {
    return std::nullopt;
  }

  /// Ends the run. On a card, this checks the tenants' outputs.
  virtual void close() {}

  /// Asks for a record of the kernels that run during `window`. Only the model can give one.
  virtual void watch(Interval /*window*/) {}
  /// Returns the kernels that `watch` recorded.
  [[nodiscard]] virtual std::span<const SmUse> watched() const { return {}; }
};

/// A `Participant` is a tenant that takes part in a run.
struct Participant {
  std::size_t tenant = 0;  ///< The tenant's index in the scenario.
  std::optional<Duration> target{};
  /// The only SMs that the tenant's kernels see, as under an MPS percentage. An empty span sets no
  /// cap. Only the model applies it.
  SmSpan cap{};
  Playback playback{};
  /// The run stops as soon as more than this many of the tenant's requests have missed the target.
  std::int64_t most_late = std::numeric_limits<std::int64_t>::max();
};

/// Returns the configuration that the policy is given for each participant.
[[nodiscard]] inline std::vector<TenantConfig> tenant_configs_of(
    const Scenario& scenario, std::span<const Participant> participants) {
  std::vector<TenantConfig> configs;
  for (const Participant& who : participants) {
    configs.push_back(
        {.target = who.target, .weight = scenario.tenants[who.tenant].weight, .lane = who.cap});
  }
  return configs;
}

class Platform;

/// A `WhatIf` is a platform that differs from another in one assumption.
struct WhatIf {
  std::string name;         ///< The name in JSON.
  std::string supposition;  ///< Words that follow "If".
  std::shared_ptr<const Platform> platform;
};

/// A `Platform` is where a scenario runs: the model, a card, or a host program. The code that
/// offers load and computes figures is the same for all of them.
class Platform {
 public:
  virtual ~Platform() = default;

  /// Returns the label of the figures: "predicted", "measured", or "test-driver" for neither.
  [[nodiscard]] virtual std::string_view source() const = 0;

  /// Returns the assumptions behind the figures, as phrases for the report.
  [[nodiscard]] virtual std::vector<std::string> assumptions() const = 0;

  /// Returns the platforms on which an assumption of the runs so far is reversed, for each
  /// assumption that nothing has confirmed. Only the model has any.
  [[nodiscard]] virtual std::vector<WhatIf> what_ifs() const { return {}; }

  /// Returns the schedulers' warnings from the runs so far, such as a lane that was not granted.
  [[nodiscard]] virtual std::set<std::string> warnings() const { return {}; }

  [[nodiscard]] virtual Hardware hardware() const = 0;

  /// Returns whether several executors may run at once.
  [[nodiscard]] virtual bool is_concurrent() const = 0;

  /// Returns the request's time when it is launched directly, uncut and back to back on the whole
  /// device.
  [[nodiscard]] virtual Duration time_alone(std::size_t tenant, std::size_t request) const = 0;

  /// Prepares one run of the participants under `policy`.
  [[nodiscard]] virtual std::unique_ptr<Executor> open(
      std::string_view policy, std::span<const Participant> participants) const = 0;
};

// For each `make_*_platform` function below, the scenario must have its workloads loaded and must
// outlive the platform.

[[nodiscard]] std::unique_ptr<Platform> make_model_platform(const Scenario& scenario,
                                                            const Conditions& conditions = {});

struct CardOptions {
  int ordinal = 0;
  /// The command that starts a host, which is a program that runs tenants in its own process.
  /// "Other frameworks" in docs/benchmarks.md gives the protocol.
  std::vector<std::string> host{};
};

/// Loads the workloads, which must hold code, onto the card. Each is checked, timed and recorded
/// alone, and swept if the scenario asks. The resulting profiles replace the tenants' own.
/// `options.host` is needed only for tenants that take turns as processes.
/// @throws NoGpuError, CudaError
[[nodiscard]] std::unique_ptr<Platform> make_card_platform(Scenario& scenario,
                                                           const CardOptions& options = {});

/// Returns a platform on which `options.host` runs every workload. Each tenant with a "host:"
/// workload gets the profile that the host records for it.
[[nodiscard]] std::unique_ptr<Platform> make_host_platform(Scenario& scenario,
                                                           const CardOptions& options);

/// Acts as a host for built-in workloads, until standard input is closed.
void serve_as_host();

}  // namespace infill
