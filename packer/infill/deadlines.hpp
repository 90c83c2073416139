#pragma once

#include <array>
#include <vector>

#include "packer/infill/pace.hpp"
#include "packer/infill/tolerance.hpp"

namespace infill {

/// How hard each tenant with a target is pressed, and so whose work must wait for it.
///
/// A tenant's pressure is the part of its speed alone that it needs from now on to end all its
/// requests in time. It is high when they queue or age, and falls to 0 as the last one ends.
class Deadlines {
 public:
  /// How many tenants a decision looks at.
  static constexpr std::size_t surveyed = 8;

  struct Pressed {
    TenantId id = 0;
    double pressure = 0;
  };

  /// Without `spends_slack`, less urgent work waits for every request.
  Deadlines(const Pace& pace, bool spends_slack) : pace_(pace), spends_slack_(spends_slack) {}

  void set_tenants(Tenants tenants);
  void update(const TenantView& tenant, TenantId id);
  void finish(TenantId id, Duration now) noexcept { accounts_[id].last_end = now; }

  /// Finds the pressures of the busy tenants that have least time to lose, for the calls below.
  void survey(Tenants tenants, Duration now) noexcept;
  [[nodiscard]] std::span<const Pressed> pressed() const noexcept {
    return std::span(pressed_).first(pressed_count_);
  }

  /// How much of the device batch work may take from them, from 0 to 1.
  [[nodiscard]] double harm_allowed() const noexcept;

  /// When batch work must have ended, for a request that is known to come.
  [[nodiscard]] Duration clear_by(Duration now) const noexcept;

  /// Whether a tenant with a target must wait for one that is pressed harder.
  [[nodiscard]] bool must_yield(const TenantView& tenant, TenantId id, Duration now) const noexcept;

  /// When the tenant must go on with its oldest request, to end it in time alone.
  [[nodiscard]] static Duration latest_start(const TenantView& tenant) noexcept;

  /// Targets that are within a small factor of each other are in one tier. The tightest is 0.
  [[nodiscard]] int tier(TenantId id) const noexcept { return accounts_[id].tier; }
  [[nodiscard]] std::optional<Duration> tightest_target() const noexcept { return tightest_; }
  /// Whether the tenant could ever be asked to yield.
  [[nodiscard]] bool has_rivals(TenantId id) const noexcept {
    return tier(id) > 0 || first_tier_size_ > 1;
  }
  /// Whether any tenant has little slack to spare.
  [[nodiscard]] bool is_strained() const noexcept { return !strained_.empty(); }

 private:
  struct Account {
    Tolerance tolerance;
    bool has_target = false;
    int tier = 0;
    Backlog seen{};
    bool was_busy = false;
    Duration last_end{};
  };

  [[nodiscard]] double pressure(const TenantView& tenant, TenantId id, Duration now) const noexcept;
  [[nodiscard]] double tolerance(TenantId id) const noexcept {
    return spends_slack_ ? accounts_[id].tolerance.pressure() : 0;
  }

  const Pace& pace_;
  bool spends_slack_;
  std::vector<Account> accounts_;
  std::optional<Duration> tightest_;
  int first_tier_size_ = 0;
  Ranking<Duration> busy_;
  Ranking<Duration> expected_;
  Ranking<int> strained_;
  std::array<Pressed, surveyed> pressed_{};
  std::size_t pressed_count_ = 0;
};

}  // namespace infill
