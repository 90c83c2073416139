#include "packer/infill/ledger.hpp"

#include <algorithm>

namespace infill {
namespace {

// How long work that is overdue, or of unknown length, keeps the device to itself. There must be a
// limit, because a closure may be waiting for another tenant.
constexpr Duration patience = std::chrono::milliseconds(20);

Duration length_of(const Demand& demand) { return demand.known ? demand.duration : patience; }

}  // namespace

void Ledger::add(TenantId id, const Demand& demand, Duration now) {
  auto& [list, on_sms] = claims_[id];
  list.push_back({demand, free_at(id, now) + length_of(demand)});
  if (demand.spread > 0) ++on_sms;
  holders_.set_if(on_sms > 0, id, 0);
}

bool Ledger::finish(TenantId id, Duration now) {
  auto& [list, on_sms] = claims_[id];
  if (list.empty()) return false;
  if (list.pop_front().demand.spread > 0) --on_sms;
  holders_.set_if(on_sms > 0, id, 0);
  restart(id, now);
  return true;
}

void Ledger::restart(TenantId id, Duration now) {
  Ring<Claim>& list = claims_[id].list;
  if (!list.empty()) list.front().until = now + length_of(list.front().demand);
}

Duration Ledger::free_at(TenantId id, Duration now) const noexcept {
  const Ring<Claim>& list = claims_[id].list;
  return list.empty() ? now : std::max(now, list.back().until);
}

std::pair<const Demand*, Duration> Ledger::claim_at(TenantId id, Duration time,
                                                    Duration now) const noexcept {
  const Ring<Claim>& list = claims_[id].list;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const auto& [demand, until] = list[i];
    const Duration end = demand.known && until < now ? until + patience : until;
    if (end > time) return {&demand, end};
  }
  return {};
}

}  // namespace infill
