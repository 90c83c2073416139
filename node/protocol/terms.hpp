#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <infill/units.hpp>

namespace infill::node {

/// Text of up to `size - 1` bytes, with a NUL after it.
template <std::size_t size>
using Text = std::array<char, size>;

/// `Terms` holds the options of one `infill run`. Every process that descends from the program has
/// them in its environment, and they make those processes one tenant.
struct Terms {
  std::uint64_t id = 0;  ///< A random number that tells this tenant from every other.
  Duration target{};     ///< The p99 that it should keep, or 0 for batch work.
  std::int64_t weight_millionths = 1'000'000;
  Bytes guarantee = 0;
  Bytes limit = 0;  ///< The most memory that it may have on each GPU, or 0 for no limit.
  Text<257> name{};
  Text<257> group{};

  [[nodiscard]] double weight() const noexcept {
    return static_cast<double>(weight_millionths) / 1e6;
  }
  [[nodiscard]] std::optional<Bytes> memory_limit() const noexcept {
    return limit > 0 ? std::optional(limit) : std::nullopt;
  }
  [[nodiscard]] bool has_target() const noexcept { return target > Duration{}; }
};

/// Holds the five numbers of `Terms`, with a space after each but the last.
inline constexpr const char* terms_variable = "INFILL_TENANT";
inline constexpr const char* name_variable = "INFILL_TENANT_NAME";
inline constexpr const char* group_variable = "INFILL_TENANT_GROUP";
/// Holds the start of the path of the tenant's `Tally` files. Each GPU's UUID completes one.
inline constexpr const char* tally_variable = "INFILL_TENANT_TALLY";
/// Holds the number of the lifeline that run/keeper.hpp describes, a space, and its name in /proc.
inline constexpr const char* lifeline_variable = "INFILL_TENANT_LIFELINE";
inline constexpr const char* socket_variable = "INFILL_SOCKET";

/// Returns the value of an environment variable, or "" if it is not set.
[[nodiscard]] const char* variable(const char* name) noexcept;

/// Returns the terms that this process runs under, if any.
[[nodiscard]] std::optional<Terms> terms_of_environment() noexcept;

/// Closes this process's copy of its tenant's lifeline, if it has one.
void close_lifeline() noexcept;

/// A GPU's UUID as NVIDIA's tools print it, but without the "GPU-" or "MIG-" in front.
using GpuId = Text<37>;

[[nodiscard]] GpuId gpu_id(const char* sixteen_bytes) noexcept;

}  // namespace infill::node
