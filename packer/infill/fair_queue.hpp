#pragma once

#include <vector>

#include "packer/policy.hpp"

namespace infill {

/// Orders batch tenants by weighted virtual time: the time launched for each, over its weight.
///
/// A group has one weight, which its busy members divide by theirs, so that more members buy it
/// nothing. Time spent idle is lent to the others and not saved up.
class FairQueue {
 public:
  /// How far in virtual time a tenant may get ahead of one that is waiting for room.
  static constexpr Micros window = std::chrono::milliseconds(1);

  void set_tenants(Tenants tenants);

  /// `can_launch` says whether the tenant belongs in the queue.
  void update(TenantId id, const TenantView& tenant, bool can_launch);

  void charge(TenantId id, Duration time);

  /// The least served first.
  [[nodiscard]] const Ranking<Micros>& waiting() const noexcept { return waiting_; }

  /// Whether every tenant is owed the same, which the hardware gives them unaided.
  [[nodiscard]] bool is_even() const noexcept { return is_even_; }

  [[nodiscard]] int busy_tenants() const noexcept { return busy_tenants_; }

 private:
  struct Account {
    Micros virtual_time{};
    double weight = 1;
    std::size_t group = 0;  // A tenant in none has one of its own.
    bool is_busy = false;
  };

  struct Group {
    double weight = 1;
    double busy_weight = 0;  // The sum over its busy members.
    int busy_members = 0;
  };

  void set_busy(Account& account, bool is_busy) noexcept;

  std::vector<Account> accounts_;
  std::vector<Group> groups_;
  Ranking<Micros> waiting_;
  Micros clock_{};  // The latest virtual time at which a segment started.
  int busy_tenants_ = 0;
  bool is_even_ = true;
};

}  // namespace infill
