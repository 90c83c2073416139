#include "packer/baselines/latency_first.hpp"

#include <algorithm>
#include <utility>

namespace infill {

std::vector<Lane> LatencyFirst::set_tenants(Tenants tenants, const Hardware& hardware) {
  states_.resize(tenants.size());
  std::vector<Lane> lanes = classes_.set_tenants(tenants, hardware);
  for (TenantId id = 0; id < tenants.size(); ++id) {
    if (classes_.of(id) == classes_.top())
      latency_request_ = tenants[id].config.target.value_or(latency_request_);
  }
  return lanes;
}

void LatencyFirst::update(Tenants tenants, TenantId id) {
  const TenantView& tenant = tenants[id];
  const bool is_batch = classes_.of(id) == 0 && classes_.top() > 0;
  urgent_.update(id, tenant, !is_batch);
  batch_.set_if(is_batch && tenant.ready && has_room(tenant), id, states_[id].turn);
}

Decision LatencyFirst::decide(Tenants tenants, Duration now) {
  if (const Decision urgent = urgent_.next(tenants); urgent.steps > 0) {
    TenantState& state = states_[urgent.tenant];
    if (state.requests.empty()) state.since = now;
    state.requests.push_back(tenants[urgent.tenant].pending);
    state.segments.push_back(Kind::latency);
    active_.set(urgent.tenant, 0);
    if (classes_.of(urgent.tenant) == classes_.top()) {
      latency_request_ = total_time(state.requests.back());
    }
    return urgent;
  }

  Decision wait;
  for (const auto& [turn, id] : batch_) {
    const Demand& piece = tenants[id].pending[0];
    Duration goes_at = now;
    for (const auto& other : active_) {
      goes_at = std::max(goes_at, suitable_at(states_[other.id], piece, now));
    }
    const bool narrow = goes_at > now && may_narrow({&piece, 1}, tenants[id].config.lane.count);
    if (goes_at > now && !narrow) {
      wait.retry_at = std::min(wait.retry_at, goes_at);
    } else if (admit(piece.duration)) {
      states_[id].turn = ++turns_;
      states_[id].segments.push_back(Kind::batch);
      ++batch_in_flight_;
      return {.tenant = id, .steps = 1, .narrow = narrow};
    }
  }
  return wait;
}

void LatencyFirst::finished(TenantId id, Duration now) {
  TenantState& state = states_[id];
  if (state.segments.pop_front() == Kind::batch) {
    --batch_in_flight_;
    return;
  }
  state.requests.pop_front();
  state.ended_nodes = 0;
  state.since = now;
  active_.set_if(!state.requests.empty(), id, 0);
}

// Returns when the tenant's running latency request is expected to reach the first kernel that
// every node of `piece` suits, or `Duration::max()` if there is no such kernel. Also drops from
// `state` the kernels that should have ended by `now`.
Duration LatencyFirst::suitable_at(TenantState& state, const Demand& piece, Duration now) const {
  std::span<const Demand>& left = state.requests.front();
  while (left.size() > 1 || state.ended_nodes + 1 < left[0].nodes().size()) {
    const Duration end = state.since + left[0].nodes()[state.ended_nodes].duration;
    if (end > now) break;
    state.since = end;
    if (++state.ended_nodes < left[0].nodes().size()) continue;
    left = left.subspan(1);
    state.ended_nodes = 0;
  }
  Duration start = state.since;
  for (std::size_t skipped = state.ended_nodes; const Demand& step : left) {
    for (const Demand& kernel : step.nodes().subspan(std::exchange(skipped, 0))) {
      if (std::ranges::all_of(piece.nodes(), [&](auto& node) { return suits(node, kernel); }))
        return start;
      start += kernel.duration;
    }
  }
  return Duration::max();
}

}  // namespace infill
