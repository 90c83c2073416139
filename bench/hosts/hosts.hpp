#pragma once

#include <map>

#include "bench/platform/platform.hpp"

namespace infill {

class Host;

/// `Hosts` owns the child processes, called hosts, that run a scenario's tenants. Each starts when
/// it is first needed, and sleeps between runs.
class Hosts {
 public:
  Hosts(const Scenario& scenario, CardOptions options);
  ~Hosts();

  /// Prepares one run. Under time-slicing and `run`, each participant has its own host. Under any
  /// other policy, they all use one shared host.
  [[nodiscard]] std::unique_ptr<Executor> open(std::string_view policy,
                                               std::span<const Participant> participants);

  /// Returns the warnings of every host that has started.
  [[nodiscard]] std::set<std::string> warnings() const;

  /// Starts the shared host, and has it save the profiles of its "host:" workloads in `folder`.
  void start_recording(const std::filesystem::path& folder);

  // `source` and `time_alone` return what the shared host reported, and start it if necessary.
  [[nodiscard]] std::string_view source();
  [[nodiscard]] Duration time_alone(std::size_t tenant);

 private:
  /// Returns the tenant's own host, or the shared host for nullopt, and starts it if necessary.
  Host& host_of(std::optional<std::size_t> tenant, const std::filesystem::path& profiles = {});
  /// Returns the participant's host under `infill run`, and starts it if necessary.
  Host& gated_host_of(const Participant& who);

  const Scenario& scenario_;
  CardOptions options_;
  std::map<std::optional<std::size_t>, std::unique_ptr<Host>> hosts_;
  std::map<std::size_t, std::unique_ptr<Host>> gated_hosts_;
};

}  // namespace infill
