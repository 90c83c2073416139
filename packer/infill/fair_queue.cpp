#include "packer/infill/fair_queue.hpp"

#include <map>
#include <set>
#include <utility>

namespace infill {

void FairQueue::set_tenants(Tenants tenants) {
  accounts_.resize(tenants.size());
  groups_.clear();
  busy_tenants_ = 0;
  std::map<std::size_t, std::size_t> named;
  std::set<double> weights;
  bool shares_a_group = false;
  for (TenantId id = 0; id < tenants.size(); ++id) {
    const TenantConfig& config = tenants[id].config;
    Account& account = accounts_[id];
    account = {tenants[id].present ? account.virtual_time : Micros{}, config.weight,
               groups_.size()};
    if (config.group)
      account.group = named.try_emplace(*config.group, groups_.size()).first->second;
    if (account.group == groups_.size()) {
      groups_.push_back({config.group ? config.group_weight : config.weight});
    } else {
      shares_a_group = true;
    }
    if (tenants[id].present) weights.insert(groups_[account.group].weight);
    set_busy(account, tenants[id].is_busy() && !config.target);
  }
  // Only ratios count, and `window` is then in the heaviest's real time.
  for (Group& group : groups_) group.weight /= weights.empty() ? 1 : *weights.rbegin();
  is_even_ = weights.size() <= 1 && !shares_a_group;
}

void FairQueue::update(TenantId id, const TenantView& tenant, bool can_launch) {
  Account& account = accounts_[id];
  set_busy(account, tenant.is_busy() && !tenant.config.target);
  if (can_launch) account.virtual_time = std::max(account.virtual_time, clock_ - 2 * window);
  waiting_.set_if(can_launch, id, account.virtual_time);
}

void FairQueue::charge(TenantId id, Duration time) {
  Account& account = accounts_[id];
  const Group& group = groups_[account.group];
  clock_ = std::max(clock_, account.virtual_time);
  account.virtual_time += time / (group.weight * (account.weight / group.busy_weight));
}

void FairQueue::set_busy(Account& account, bool is_busy) noexcept {
  if (std::exchange(account.is_busy, is_busy) == is_busy) return;
  Group& group = groups_[account.group];
  const int change = is_busy ? 1 : -1;
  busy_tenants_ += change;
  group.busy_members += change;
  // Back to exactly 0, so that rounding does not pile up over months.
  group.busy_weight = group.busy_members == 0 ? 0 : group.busy_weight + (change * account.weight);
}

}  // namespace infill
