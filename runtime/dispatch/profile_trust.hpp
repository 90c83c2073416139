#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include <infill/units.hpp>

namespace infill {

/// What timing a run from the host may add to it: the launch, and the delay in noticing the end.
inline constexpr Duration host_noise = std::chrono::microseconds(20);

/// How a run's time bears on the time that a profile gave it.
enum class Verdict : std::uint8_t {
  agrees,
  differs,
  unclear,  ///< The run was slower, but other work may have slowed it.
};

/// The two agree if neither is more than twice the other.
[[nodiscard]] constexpr Verdict judge_time(Duration profiled, Duration seen, bool alone) noexcept {
  if (seen < (profiled / 2) - host_noise) return Verdict::differs;
  if (seen <= (2 * profiled) + host_noise) return Verdict::agrees;
  return alone ? Verdict::differs : Verdict::unclear;
}

/// Whether the times in the profile that a tenant was given are still believed. Any thread may use
/// it.
class ProfileTrust {
 public:
  using Warn = std::function<void(const std::string&)>;

  ProfileTrust(Source source, Warn warn) : source_(source), warn_(std::move(warn)) {}

  [[nodiscard]] bool is_trusted() const noexcept { return is_trusted_; }

  /// Estimates can guide the packer, but only measured times may count towards the time saved.
  [[nodiscard]] bool is_evidence() const noexcept {
    return is_trusted() && source_ == Source::measured;
  }

  /// Ends the trust for good. The first call warns the user.
  void withdraw(std::string_view reason);

  /// The same for a profile that gave work a time which runs of that work did not bear out.
  void withdraw(Duration profiled, Duration seen);

 private:
  Source source_;
  Warn warn_;
  std::atomic<bool> is_trusted_ = true;
};

}  // namespace infill
