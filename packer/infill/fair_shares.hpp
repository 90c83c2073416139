#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "packer/infill/constants.hpp"
#include "packer/policy.hpp"

namespace infill {

/// Keeps batch tenants to their weights. Each busy tenant is owed a little more than taking turns
/// would give it. While one has had less, those that have had more are held. Otherwise no one is,
/// since tenants that fit together all get more than they are owed.
///
/// A group has one weight, which its busy members divide by theirs, so that more members buy it
/// nothing. Time spent idle is lent to the others and not saved up.
class FairShares {
 public:
  /// Takes in the weights. Every tenant then counts as idle, until `set_busy`.
  void set_tenants(Tenants tenants) {
    accounts_.resize(tenants.size());
    groups_.assign(tenants.size(), {});
    busy_weight_ = 0;
    std::map<std::size_t, TenantId> first_members;
    double heaviest = 0;
    for (TenantId id = 0; id < tenants.size(); ++id) {
      const TenantConfig& config = tenants[id].config;
      const TenantId group =
          config.group ? first_members.try_emplace(*config.group, id).first->second : id;
      groups_[group].weight = config.group ? config.group_weight : config.weight;
      if (tenants[id].present && !config.target)
        heaviest = std::max(heaviest, groups_[group].weight);
      accounts_[id] = {tenants[id].present ? accounts_[id].served : Micros{}, config.weight, group};
      busy_.set(id, std::nullopt);
    }
    const auto is_uneven = [&](const TenantView& tenant) {
      return tenant.present && !tenant.config.target &&
             (tenant.config.group || tenant.config.weight != heaviest);
    };
    is_even_ = std::ranges::none_of(tenants, is_uneven);
    // Only ratios count. The heaviest is scaled to 1, so that its `served` is its plain time.
    for (Group& group : groups_) group.weight /= heaviest > 0 ? heaviest : 1;
  }

  void set_busy(TenantId id, bool is_busy) {
    Account& account = accounts_[id];
    if (std::exchange(account.is_busy, is_busy) == is_busy) return;
    Group& group = groups_[account.group];
    const int change = is_busy ? 1 : -1;
    group.busy_members += change;
    if (group.busy_members == (is_busy ? 1 : 0)) busy_weight_ += change * group.weight;
    // The sums go back to exactly 0, so that rounding errors do not pile up over months.
    group.busy_weight = group.busy_members == 0 ? 0 : group.busy_weight + (change * account.weight);
    const Micros least = busy_.empty() ? due_ : busy_.front().key;
    account.served = std::max(account.served, std::min(least, due_ - tuned::fair_window));
    busy_.set_if(is_busy, id, account.served);
    if (busy_.empty()) busy_weight_ = 0;
  }

  /// Adds to what is owed, for `time` in which batch work ran. If the device cannot give that much,
  /// the debt stops growing, and the shares follow the weights exactly.
  void advance(Micros time) noexcept {
    if (busy_.empty()) return;
    due_ = std::min(due_ + ((is_even_ ? tuned::owed : tuned::owed_by_weight) * time / busy_weight_),
                    busy_.front().key + accounts_[busy_.front().id].excess + tuned::longest_debt);
  }

  /// Charges a busy tenant for launching work that takes `time` alone. Tiny launches count as a
  /// short piece, since the host and not the other tenants sets their pace. A tenant's lead is
  /// bounded, so that what it got while no one lacked anything is not held against it.
  void charge(TenantId id, Micros time) {
    Account& account = accounts_[id];
    account.excess = std::max(Micros{}, time - tuned::fair_window) / weight(id);
    if (!is_anyone_short()) account.served = std::min(account.served, due_ + tuned::fair_window);
    account.served += std::max<Micros>(time, tuned::shortest_piece) / weight(id);
    busy_.set(id, account.served);
  }

  /// Cancels what a busy tenant is owed, since it is held for a reason that others' waiting cannot
  /// cure.
  void forgive_debt(TenantId id) {
    if (!accounts_[id].is_busy) return;
    busy_.set(id, accounts_[id].served = std::max(accounts_[id].served, due_));
  }

  /// Returns whether another tenant lacks what it is owed, while this one has had more. A long
  /// latest segment counts only in part, or tenants with long kernels would always hold each other.
  [[nodiscard]] bool must_wait(TenantId id) const noexcept {
    return is_anyone_short() &&
           accounts_[id].served - accounts_[id].excess > busy_.front().key + tuned::fair_window;
  }

  /// Returns a busy tenant's part of its group's weight.
  [[nodiscard]] double weight(TenantId id) const noexcept {
    const Group& group = groups_[accounts_[id].group];
    return group.weight * accounts_[id].weight / group.busy_weight;
  }

  /// Returns a busy tenant's part of all busy tenants' weight.
  [[nodiscard]] double part(TenantId id) const noexcept { return weight(id) / busy_weight_; }

  /// Returns whether all batch tenants have the same weight, and none is in a group.
  [[nodiscard]] bool is_even() const noexcept { return is_even_; }

  /// Returns the busy tenants, with the least served first.
  [[nodiscard]] const Ranking<Micros>& busy() const noexcept { return busy_; }

 private:
  struct Account {
    Micros served{};  // The work that has been launched for the tenant, divided by its weight.
    double weight = 1;
    TenantId group = 0;  // The group's first member. A tenant in no group makes one by itself.
    bool is_busy = false;
    Micros excess{};  // What its latest segment added to `served` beyond `fair_window`.
  };

  struct Group {
    double weight = 1;
    double busy_weight = 0;  // The sum over its busy members.
    int busy_members = 0;
  };

  [[nodiscard]] bool is_anyone_short() const noexcept {
    return busy_.front().key < due_ - tuned::fair_window;
  }

  std::vector<Account> accounts_;
  std::vector<Group> groups_;
  Ranking<Micros> busy_;
  double busy_weight_ = 0;  // The sum over the groups that have a busy member.
  bool is_even_ = true;
  Micros due_{};  // What `served` should be, for every busy tenant.
};

}  // namespace infill
