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

#include "bench/scenario/arrivals.hpp"
#include "bench/scenario/warning.hpp"
#include "kernels/catalog.hpp"
#include "model/model_work.hpp"
#include "profiler/cards/device_file.hpp"

namespace infill {

/// A p99 target as a multiple of the tenant's p99 alone.
struct TimesAlone {
  double multiple = 1;
};

struct TenantSpec {
  std::string name;
  std::string workload;                ///< A path, "builtin:NAME" or "host:NAME".
  std::string range{};                 ///< The ranges of the recording that are requests.
  std::optional<LaunchMode> launch{};  ///< None: the workload's own way.
  std::optional<Arrivals> arrivals{};  ///< None: it always has work waiting.
  std::variant<std::monostate, Duration, TimesAlone> p99{};
  double weight = 1;
  Bytes memory = 0;

  // Set by `load_workloads`.
  std::shared_ptr<const Profile> profile{};  ///< For the scenario's card.
  const kernels::Builtin* builtin = nullptr;

  [[nodiscard]] bool has_target() const noexcept {
    return !std::holds_alternative<std::monostate>(p99);
  }

  /// Returns whether its workload is one that the host of `bench` makes and records.
  [[nodiscard]] bool is_hosts() const noexcept;

  /// Returns false while nothing is known of its kernels, as when its host could not record them.
  [[nodiscard]] bool has_kernels() const noexcept { return !profile->kernels.empty(); }

  /// Returns the name of its profile's file, for a built-in workload or a host's.
  [[nodiscard]] std::string profile_file() const;

  /// A recording runs as a graph, and a built-in as it does on a card, unless told otherwise.
  [[nodiscard]] LaunchMode launch_mode() const noexcept;
};

struct Scenario {
  std::string origin;   ///< For error messages.
  GpuSpec gpu{};        ///< Without SMs until the file or `load_workloads` names the card.
  Duration duration{};  ///< Likewise 0.
  std::uint64_t seed = 1;
  std::vector<TenantSpec> tenants{};
  std::vector<Warning> warnings{};
  Calibration calibration{};  ///< From a device file.
  bool sweep = false;         ///< The report shows what each kernel asks for, and what it needs.
  bool pairs = false;         ///< And every two tenants by themselves.
  GreenLanes lanes = GreenLanes::proved;
  bool has_host = false;  ///< A host is going to give the profiles of its own workloads.
  /// If it is not empty, this folder has the profiles of built-in workloads and of a host's.
  std::filesystem::path saved_profiles{};
  /// The device file and the files of arrivals that the scenario's text names.
  std::vector<std::filesystem::path> named_files{};

  void warn(Warning::Code code, std::string text) { warnings.push_back({code, std::move(text)}); }

  /// Returns every file that the scenario is made from, apart from its own text.
  [[nodiscard]] std::vector<std::filesystem::path> input_files() const;

  /// The first tenant of each profile.
  [[nodiscard]] std::vector<const TenantSpec*> distinct_workloads() const;

  /// Of the tenants that have a rate.
  [[nodiscard]] double expected_requests() const noexcept;
};

inline constexpr std::string_view builtin_prefix = "builtin:";
inline constexpr std::string_view host_prefix = "host:";
inline constexpr std::size_t max_tenants = 1024;
inline constexpr double max_requests = 2e7;  ///< Each is kept until the report is made.

/// From the arguments of `predict` or `bench`: one scenario, or else workloads that each become a
/// tenant that always has work.
/// @throws InputError
[[nodiscard]] Scenario read_scenario(std::span<const std::string> arguments);

/// Returns "proved", "all" or "off".
[[nodiscard]] const char* to_string(GreenLanes lanes) noexcept;

/// Gives each tenant that has a built-in workload the smallest size of it.
/// @throws InputError for an unknown one.
void shrink_builtins(Scenario& scenario);

/// Loads every tenant's profile, and settles the card and the duration. `options.device` comes
/// before the scenario's own device, and that before the card of its first recording.
/// @throws InputError
void load_workloads(Scenario& scenario, LoadOptions options = {});

}  // namespace infill
