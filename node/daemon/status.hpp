#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include <infill/memory.hpp>

#include "base/json.hpp"

namespace infill::node {

/// `Counts` holds what clients have done since they started.
struct Counts {
  std::int64_t launches = 0;
  Duration worked{};  ///< See `Slot::worked`.
  Duration held{};
  std::int64_t bursts = 0;
  std::int64_t late_bursts = 0;
  std::int64_t refusals = 0;

  Counts& operator+=(const Counts& more) noexcept;
};

/// A GPU as NVIDIA's tools name it.
struct GpuName {
  std::string uuid;
  std::optional<int> index{};
};

/// `TenantStatus` describes one tenant on one GPU. "infill top" in docs/daemon.md defines the
/// figures.
struct TenantStatus {
  std::string name;
  std::string group;
  uid_t user = 0;
  std::optional<Duration> target{};
  double weight = 1;
  std::optional<GpuName> gpu{};  ///< This is nullopt until the tenant uses a GPU.
  std::vector<pid_t> pids{};
  Counts counts{};
  std::optional<double> share{};
  Duration reclaimed{};
  std::optional<Duration> p99{};
  std::optional<Duration> longest_launch{};
  MemoryUsage memory{};
  bool is_exempt = false;
};

/// An `Outsider` is a process on a GPU that the daemon does not manage.
struct Outsider {
  pid_t pid = 0;
  std::optional<std::string> command{};
  std::optional<GpuName> gpu{};
  std::optional<Bytes> memory{};
  std::optional<std::string> tenant{};  ///< Its tenant, if it has bypassed the proxy.
};

struct Status {
  pid_t daemon = 0;
  std::optional<bool> is_test_driver{};  ///< This is not known until a client has joined.
  std::vector<TenantStatus> tenants{};
  std::vector<Outsider> unmanaged{};
  std::vector<std::string> warnings{};
};

/// Returns the body of the document that `infill top --json` prints.
[[nodiscard]] Json encode(const Status& status);

/// Returns the page /metrics.
[[nodiscard]] std::string to_prometheus(const Status& status);

}  // namespace infill::node
