#pragma once

#include <vector>

#include "packer/policy.hpp"

namespace infill {

/// Keeps batch tenants to their weights. Each busy tenant is owed a little more than its weight's
/// part of the time, which taking turns would give it. While one has had less, those that have had
/// more are held. Otherwise no one is, since tenants that fit together all get more than that.
///
/// A group has one weight, which its busy members divide by theirs, so that more members buy it
/// nothing. Time spent idle is lent to the others and not saved up.
class FairShares {
 public:
  void set_tenants(Tenants tenants);
  void set_busy(TenantId id, bool is_busy);

  /// Adds to what every busy tenant is owed, for `time` in which batch work ran.
  void advance(Micros time) noexcept;

  /// Charges the tenant for launching work that takes `time` alone.
  void charge(TenantId id, Micros time);

  /// Returns the work launched for the tenant, divided by its weight.
  [[nodiscard]] Micros served(TenantId id) const noexcept { return accounts_[id].served; }
  [[nodiscard]] bool must_wait(TenantId id) const noexcept;

  /// Returns the tenant's weight now. The heaviest group has a weight of 1.
  [[nodiscard]] double weight(TenantId id) const noexcept;

  /// Returns the busy tenants, with the least served first.
  [[nodiscard]] const Ranking<Micros>& busy() const noexcept { return busy_; }

 private:
  struct Account {
    Micros served{};
    double weight = 1;
    std::size_t group = 0;  // A tenant in no group has one of its own.
    bool is_busy = false;
  };

  struct Group {
    double weight = 1;
    double busy_weight = 0;  // The sum over its busy members.
    int busy_members = 0;
  };

  std::vector<Account> accounts_;
  std::vector<Group> groups_;
  Ranking<Micros> busy_;
  double busy_weight_ = 0;  // The sum over the groups that have a busy member.
  Micros owed_{};           // What `served` should be, for every tenant.
};

}  // namespace infill
