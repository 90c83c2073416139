#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <infill/profile.hpp>
#include <infill/scheduler.hpp>

#include "bench/scenario/warning.hpp"
#include "bench/scenario/workload_names.hpp"
#include "bench/traffic/arrivals.hpp"
#include "model/replay.hpp"
#include "profiler/cards/device_file.hpp"

namespace infill {

/// A p99 target as a multiple of the tenant's p99 alone.
struct TimesAlone {
  double multiple = 1;
};

/// A `TenantSpec` describes one tenant of a scenario.
struct TenantSpec {
  enum class Role : std::uint8_t {
    member,
    mixes_only,  ///< It is swept and drawn into random mixes, and takes part in no other run.
    other_size,  ///< It is another size of one of the others, which a random mix has drawn.
  };

  std::string name;
  /// The workload: a recording's path, "builtin:NAME", "host:NAME", or the path of a library, which
  /// ends in ".so" or in ".so:SIZE".
  std::string workload;
  /// The name, or a shell pattern, of the ranges in the recording that are requests.
  std::string range{};
  /// How requests are launched. With nullopt, `launch_mode` uses the workload's default.
  std::optional<LaunchMode> launch{};
  /// When requests arrive. With nullopt, the tenant always has work waiting.
  std::optional<Arrivals> arrivals{};
  /// The latency target, or `std::monostate` for batch work.
  std::variant<std::monostate, Duration, TimesAlone> p99{};
  double weight = 1;
  Bytes memory = 0;
  Role role = Role::member;
  /// The number of GPUs that the tenant takes. With 0, that is as its recording says.
  int gpus = 0;
  /// The least number of replicas that a plan gives the tenant, each on another node.
  int min_replicas = 1;
  /// What an export runs: a container's image and command, or a "module:function" for Ray Serve.
  std::string image{};
  std::vector<std::string> command{};
  std::string load{};

  // `load_workloads` sets these three. The profile is retargeted to the scenario's card, and
  // `recipe` stays null unless the workload is built in or a library.
  std::shared_ptr<const Profile> profile{};
  const kernels::Recipe* recipe = nullptr;
  kernels::Outline::Form form{};  ///< How the recipe's request is submitted.

  [[nodiscard]] bool has_target() const noexcept {
    return !std::holds_alternative<std::monostate>(p99);
  }

  /// Returns whether the workload is a "host:NAME", which the program of `bench --host` creates and
  /// records.
  [[nodiscard]] bool has_host_workload() const noexcept;

  /// Returns false if the tenant's kernels are unknown, as when its host could not record them.
  [[nodiscard]] bool has_kernels() const noexcept { return !profile->kernels.empty(); }

  /// Returns the number of GPUs that the tenant takes. A job with collectives takes at least 2.
  [[nodiscard]] int gpu_count() const noexcept {
    return gpus > 0 ? gpus : profile->gpus.value_or(2);
  }

  /// Returns the file name under which the profile of any workload but a recording is saved.
  [[nodiscard]] std::string profile_file() const;

  /// Returns `launch` if it is set. By default, a recording runs as a graph, and any other
  /// workload runs as it does on a card.
  [[nodiscard]] LaunchMode launch_mode() const noexcept;

  /// Returns how requests are launched without infill. That is `launch_mode`, except that by
  /// default a recording keeps its host's gaps.
  [[nodiscard]] LaunchMode unmodified_launch_mode() const noexcept;
};

/// A `Scenario` describes a mix of tenants on one card. docs/scenarios.md gives its file format.
struct Scenario {
  /// Where the scenario came from, for error messages.
  std::string origin;
  /// The card. It has 0 SMs until the scenario's file or `load_workloads` chooses one.
  GpuSpec gpu{};
  /// How long requests are offered. It is 0 until the file or `load_workloads` sets it.
  Duration duration{};
  /// Whether the user chose the duration. If not, `load_workloads` fits it to the tenants' rates.
  bool is_duration_given = false;
  std::uint64_t seed = 1;
  std::vector<TenantSpec> tenants{};
  std::vector<Warning> warnings{};
  /// The model's calibration, which comes from a device file.
  Calibration calibration{};
  /// Whether the report shows what each kernel asks for and what it needs.
  bool sweep = false;
  /// Whether the report also shows each pair of tenants running without the others.
  bool pairs = false;
  /// The number of random mixes to run too, and the tenants of each once `draw_mixes` has drawn
  /// them.
  std::size_t mix_count = 0;
  std::vector<std::vector<std::size_t>> mixes{};
  /// The tenants whose role is `mixes_only`, until `draw_mixes` moves them to the end of `tenants`.
  std::vector<TenantSpec> extras{};
  /// The policies for the pairs and mixes, unless the command names any.
  std::vector<std::string> compared = {"streams", "infill"};
  GreenLanes lanes = GreenLanes::proved;
  /// Whether a recording from a MIG instance chooses the card that the instance was part of.
  bool needs_whole_card = false;
  /// Whether runs keep every request, for a table or a timeline. If not, their memory is bounded.
  bool keeps_requests = false;
  /// Whether a host will supply the profiles of the "host:" workloads.
  bool has_host = false;
  /// Whether a card will time the workloads, so that they need no estimates.
  bool runs_on_card = false;
  /// The folder from which to load the profiles of all workloads but recordings, or empty.
  std::filesystem::path saved_profiles{};
  /// The device file and the files of arrivals that the scenario's text names.
  std::vector<std::filesystem::path> named_files{};

  void warn(Warning::Code code, std::string text) { warnings.push_back({code, std::move(text)}); }

  /// Returns every file that the scenario is made from, apart from its own text.
  [[nodiscard]] std::vector<std::filesystem::path> input_files() const;

  /// Returns the number of tenants that run all at once. They are the first in `tenants`.
  [[nodiscard]] std::size_t members() const noexcept;

  /// Returns the first tenant that uses each distinct profile.
  [[nodiscard]] std::vector<const TenantSpec*> distinct_workloads() const;

  /// Returns a line for each workload whose times were estimated from another card's, with their
  /// range.
  [[nodiscard]] std::vector<std::string> describe_estimates() const;

  /// Returns whether the workloads themselves run on a card, and not their profiles on the model.
  [[nodiscard]] bool is_measured() const noexcept { return runs_on_card || has_host; }

  /// Returns whether every tenant's recording is complete. If not, the true load is higher by an
  /// unknown amount, and no prediction can say that a target is met.
  [[nodiscard]] bool is_complete() const noexcept;

  /// Returns the sentences that must follow a predicted verdict, each after a space: which
  /// recordings are incomplete, and which have much kernel time outside their requests.
  [[nodiscard]] std::string describe_omissions() const;

  /// Returns the expected number of requests in one run, from the tenants that have a rate.
  [[nodiscard]] double expected_requests() const noexcept;
};

inline constexpr std::string_view host_prefix = "host:";
inline constexpr std::size_t max_tenants = 1024;
inline constexpr std::size_t max_mixes = 1000;
/// The most requests that rates may add up to in one run, and the most that a study may keep.
inline constexpr double max_requests = 2e7;

/// Builds a scenario from the arguments of `predict` or `bench`. They name either one scenario, or
/// workloads. Each workload becomes a tenant that always has work.
/// @throws InputError
[[nodiscard]] Scenario read_scenario(std::span<const std::string> arguments);

/// Returns "proved", "all" or "off".
[[nodiscard]] const char* to_string(GreenLanes lanes) noexcept;

/// Replaces each workload that has sizes with its smallest.
/// @throws InputError for an unknown built-in workload, or a faulty library.
void use_smallest_sizes(Scenario& scenario);

/// Loads every tenant's profile, and chooses the card and the duration. The card is
/// `options.device` if that is set, or else the scenario's own device, or else the card of the
/// first recording. A scenario that was loaded before may be loaded again for another card.
/// @throws InputError
void load_workloads(Scenario& scenario, LoadOptions options = {});

}  // namespace infill
