#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include <infill/units.hpp>

namespace infill {

/// The most that timing from the host is assumed to add to a run: the launch, and the delay in
/// noticing the end.
inline constexpr Duration host_noise = std::chrono::microseconds(20);

/// Says whether a run's measured time confirms the time in a profile.
enum class Verdict : std::uint8_t {
  agrees,
  differs,
  unclear,  ///< The run was slower, but other work may have slowed it.
};

/// Compares a run's time with the profile's. The times agree if neither is more than twice the
/// other, allowing for `host_noise`.
[[nodiscard]] constexpr Verdict judge_time(Duration profiled, Duration seen, bool alone) noexcept {
  if (seen < (profiled / 2) - host_noise) return Verdict::differs;
  if (seen <= (2 * profiled) + host_noise) return Verdict::agrees;
  return alone ? Verdict::differs : Verdict::unclear;
}

/// Tracks whether the times in a tenant's profile are still believed. This class is thread-safe.
class ProfileTrust {
 public:
  using Warn = std::function<void(const std::string&)>;

  ProfileTrust(Source source, Warn warn) : source_(source), warn_(std::move(warn)) {}

  [[nodiscard]] bool is_trusted() const noexcept { return is_trusted_; }

  /// Returns whether the profile's times may count towards the time saved. Estimated times can
  /// guide the packer, but only measured ones count.
  [[nodiscard]] bool is_evidence() const noexcept {
    return is_trusted() && source_ == Source::measured;
  }

  /// Stops trusting the profile, permanently. The first call warns the user.
  void withdraw(std::string_view reason);

  /// Stops trusting the profile because it gave the time `profiled` to work that took `seen`.
  void withdraw(Duration profiled, Duration seen);

 private:
  Source source_;
  Warn warn_;
  std::atomic<bool> is_trusted_ = true;
};

}  // namespace infill
