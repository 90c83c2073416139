#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include <infill/units.hpp>

#include "packer/ranking.hpp"

namespace infill {

/// Divides the device's time among the tenants and idleness, so that the parts add up to one GPU.
///
/// A tenant is charged for the part of the SMs on which its running segment has blocks. Where the
/// parts add up to more than the device, they are scaled down together.
class UsageMeter {
 public:
  explicit UsageMeter(Duration now) : start_(now), now_(now) {}

  /// Call this before anything else that happens at `now`.
  void advance(Duration now) noexcept;

  void add_tenant(TenantId id);
  /// It must have stopped. Its time stays in `departed`.
  void remove_tenant(TenantId id) noexcept;

  /// The tenant's next segment starts, in place of any before it. One that is not counted, such as
  /// a warm-up, is charged nothing and does not make the device busy.
  void start(TenantId id, float part, bool is_counted = true) noexcept;
  void stop(TenantId id) noexcept;

  [[nodiscard]] Seconds charged(TenantId id) const noexcept;
  /// Returns the running segment's part of the busy time so far. Segments that run at once divide
  /// that time equally.
  [[nodiscard]] Duration share(TenantId id) const noexcept;
  [[nodiscard]] Seconds departed() const noexcept { return departed_; }
  [[nodiscard]] Seconds idle() const noexcept { return idle_; }
  [[nodiscard]] Duration elapsed() const noexcept { return now_ - start_; }
  /// The time during which any tenant had a counted segment under way.
  [[nodiscard]] Duration busy() const noexcept { return busy_; }
  [[nodiscard]] int running_tenants() const noexcept { return running_; }

 private:
  static constexpr std::int64_t whole = 1 << 20;  // Parts are integers, so their sum never drifts.

  struct Account {
    Seconds charged{};
    Seconds since{};  // On `scaled_clock_`.
    std::int64_t part = 0;
    bool is_running = false;
    bool is_counted = false;
    Duration shared_since{};  // On `shared_clock_`.
  };

  std::vector<Account> accounts_;
  Duration start_;
  Duration now_;
  Duration busy_{};
  Seconds scaled_clock_{};   // Slows down by as much as the device is oversubscribed.
  Duration shared_clock_{};  // Slows down by the number of counted segments.
  Seconds idle_{};
  Seconds departed_{};
  std::int64_t parts_ = 0;
  int running_ = 0;
  int counted_ = 0;
};

}  // namespace infill
