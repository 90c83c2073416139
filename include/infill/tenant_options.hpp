#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <infill/profile.hpp>

namespace infill {

/// What `submit` does when the tenant's queue is full.
enum class WhenFull : std::uint8_t {
  block,   ///< Waits for room. In a closure or a callback, where that could hang, it refuses.
  refuse,  ///< Throws `QueueFullError`.
};

/// A team or a user. Its tenants divide one share between them, however many they are.
struct Group {
  std::string name{};
  double weight = 1;  ///< Its members must agree on it.
};

struct TenantOptions {
  /// Any UTF-8 text of up to 256 bytes, and unique in the scheduler. If empty, one is made up.
  std::string name{};
  /// The latency to protect. Without one, the tenant is batch work.
  std::optional<Duration> p99{};
  /// A batch tenant's part of the time, against those that do not fit beside it; in a group, its
  /// part of the group's.
  double weight = 1;
  /// Gives its kernels' times; a closure is taken to resemble the median request. Work that is
  /// not in the profile counts as filling the device until it has been seen to run.
  std::optional<Profile> profile{};
  std::optional<Group> group{};

  /// Device memory that is always there for it.
  Bytes memory = 0;
  /// Up to this, it may borrow what no one is guaranteed. The default is `memory`, or no limit if
  /// that is 0.
  std::optional<Bytes> memory_limit{};

  /// The most requests that it may have unfinished.
  std::size_t queue = 1024;
  WhenFull when_full = WhenFull::block;

  /// Keeps its work to a lane of about this many SMs, which no other such lane shares. 0 is the
  /// whole device.
  int sms = 0;
};

/// Reads the tenants of a TOML file, and their profiles. docs/runtime.md has the format.
/// @throws InputError naming the line and the key.
[[nodiscard]] std::vector<TenantOptions> load_tenants(const std::filesystem::path& path);

}  // namespace infill
