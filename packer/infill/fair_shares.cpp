#include "packer/infill/fair_shares.hpp"

#include <map>
#include <utility>

#include "packer/infill/constants.hpp"

namespace infill {

void FairShares::set_tenants(Tenants tenants) {
  accounts_.resize(tenants.size());
  groups_.clear();
  busy_weight_ = 0;
  std::map<std::size_t, std::size_t> named;
  double heaviest = 0;
  for (TenantId id = 0; id < tenants.size(); ++id) {
    const TenantConfig& config = tenants[id].config;
    const std::size_t group = config.group
                                  ? named.try_emplace(*config.group, groups_.size()).first->second
                                  : groups_.size();
    if (group == groups_.size())
      groups_.push_back({config.group ? config.group_weight : config.weight});
    if (tenants[id].present) heaviest = std::max(heaviest, groups_[group].weight);
    accounts_[id] = {tenants[id].present ? accounts_[id].served : Micros{}, config.weight, group};
    busy_.set(id, std::nullopt);
  }
  for (Group& group : groups_) group.weight /= heaviest > 0 ? heaviest : 1;
}

void FairShares::set_busy(TenantId id, bool is_busy) {
  Account& account = accounts_[id];
  if (std::exchange(account.is_busy, is_busy) == is_busy) return;
  Group& group = groups_[account.group];
  const int change = is_busy ? 1 : -1;
  group.busy_members += change;
  if (group.busy_members == (is_busy ? 1 : 0)) busy_weight_ += change * group.weight;
  // The sums go back to exactly 0, so that rounding errors do not pile up.
  group.busy_weight = group.busy_members == 0 ? 0 : group.busy_weight + (change * account.weight);
  account.served = std::max(account.served, owed_ - (2 * tuned::fair_window));
  busy_.set_if(is_busy, id, account.served);
  if (busy_.empty()) busy_weight_ = 0;
}

// If the device cannot give what is owed, the debt stops growing, and all get the same.
void FairShares::advance(Micros time) noexcept {
  if (busy_.empty()) return;
  owed_ = std::min(owed_ + (tuned::owed * time / busy_weight_),
                   busy_.front().key + (2 * tuned::fair_window));
}

// A tenant's lead is bounded too, so that what it got from an idle device is not held against it.
void FairShares::charge(TenantId id, Micros time) {
  Account& account = accounts_[id];
  account.served = std::min(account.served, owed_ + tuned::fair_window) + (time / weight(id));
  busy_.set(id, account.served);
}

bool FairShares::must_wait(TenantId id) const noexcept {
  return busy_.front().key < owed_ - tuned::fair_window && accounts_[id].served > owed_;
}

double FairShares::weight(TenantId id) const noexcept {
  const Account& account = accounts_[id];
  const Group& group = groups_[account.group];
  return group.weight * account.weight / group.busy_weight;
}

}  // namespace infill
