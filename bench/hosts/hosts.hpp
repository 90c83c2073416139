#pragma once

#include <map>

#include "bench/platform/platform.hpp"

namespace infill {

class Host;

/// Processes that run a scenario's tenants. Each starts when it is first needed, and sleeps between
/// its stages.
class Hosts {
 public:
  Hosts(const Scenario& scenario, CardOptions options);
  ~Hosts();

  /// Under time-slicing each participant has a host to itself. Otherwise they all share one.
  [[nodiscard]] std::unique_ptr<Executor> open(std::string_view policy,
                                               std::span<const Participant> participants);

  /// Returns what the hosts that have started have warned of.
  [[nodiscard]] std::set<std::string> warnings() const;

  /// Starts the shared host, and has it save what it records of its own workloads in `folder`.
  void start_recording(const std::filesystem::path& folder);

  // These come from the shared one.
  [[nodiscard]] std::string_view source();
  [[nodiscard]] Duration time_alone(std::size_t tenant);

 private:
  Host& host_of(std::optional<std::size_t> tenant, const std::filesystem::path& profiles = {});

  const Scenario& scenario_;
  CardOptions options_;
  std::map<std::optional<std::size_t>, std::unique_ptr<Host>> hosts_;
};

}  // namespace infill
