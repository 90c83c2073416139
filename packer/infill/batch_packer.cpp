#include "packer/infill/batch_packer.hpp"

#include <algorithm>
#include <utility>

#include "packer/elastic.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

constexpr Duration plain_segment = 500us;
constexpr int segments_in_flight = 2;  // One running and one behind it, so that no gap opens.
// Holding work back costs more than it gains beside kernels that are shorter than this. Unless
// there is a tight target or a weight to enforce, those are left to the hardware.
constexpr Duration short_kernel = 100us;
// A segment is launched this long before its room comes free, to cover the launch.
constexpr Duration launch_lead = 20us;
constexpr float many_waves = 8;  // So many that the last leaves next to nothing to others.
constexpr float small_spread = 0.25F;
constexpr float whole_room = 1024;   // Needs are summed in whole numbers, to come back to 0.
constexpr int max_shrink = 8;        // An elastic kernel gets at least an eighth of what it needs.
constexpr double least_harm = 0.03;  // Footprints do not show everything.

// However pressed the others are, a tenant that has waited this long gets a segment.
Duration starvation_limit(const Demand& segment) {
  return segment.known ? std::clamp<Duration>(50 * segment.duration, 10ms, 100ms) : 50ms;
}

}  // namespace

void BatchPacker::set_tenants(Tenants tenants, const Hardware& hardware) {
  sms_ = hardware.sms;
  accounts_.resize(tenants.size());
  for (TenantId id = 0; id < tenants.size(); ++id) {
    if (!tenants[id].present) needs_ -= std::exchange(accounts_[id], {}).need;
  }
  claims_.resize(tenants.size());
  residents_.reserve(tenants.size());
  queue_.set_tenants(tenants);
  has_target_ =
      std::ranges::any_of(tenants, [](auto& tenant) { return tenant.config.target.has_value(); });
}

void BatchPacker::update(const TenantView& tenant, TenantId id) {
  const bool can_launch = !tenant.config.target && tenant.ready;
  const bool is_unlimited = can_launch && !has_target_ && is_plain(tenant.pending[0], {}) &&
                            tenant.pending_time < short_kernel;
  queue_.update(
      id, tenant,
      is_unlimited ||
          (can_launch && tenant.in_flight < (tenant.pending[0].known ? segments_in_flight : 1)));
  if (!tenant.is_busy()) nimble_.set(id, std::nullopt);
  Account& account = accounts_[id];
  account.not_before = {};
  const float next = can_launch ? tenant.pending[0].needed : 0;
  const auto need =
      tenant.is_busy() ? std::max(account.need, static_cast<int>(next * whole_room)) : 0;
  needs_ += need - std::exchange(account.need, need);
}

void BatchPacker::finish(TenantId id, Duration now) {
  if (!claims_.finish(id, now)) return;
  ++ends_;
  if (!accounts_[id].was_exclusive) return;
  for (const auto& holder : claims_.holders()) {
    if (accounts_[holder.id].was_exclusive) claims_.restart(holder.id, now);
  }
}

// Returns when the tenant's next segment can go. If that is now, it is booked.
Duration BatchPacker::consider(const TenantView& tenant, TenantId id, const Limits& limits,
                               Duration now, Choice& choice) {
  const Cut& cut = next_cut(tenant, id, limits);
  const Demand& first = tenant.pending[0];
  const Offer offer = first.known && first.is_elastic() && features_.right_sizing
                          ? size_elastic(tenant, id, limits, now)
                          : size_plain(tenant, id, limits, now);
  if (offer.goes_at > now) return offer.is_allowed ? put_off(id, offer.goes_at) : offer.goes_at;

  const Demand& demand = offer.demand;
  const bool is_left_to_hardware =
      !limits.is_strained && demand.known && queue_.is_even() &&
      (!features_.footprints ||
       demand.duration < short_kernel * static_cast<std::int64_t>(cut.steps));
  claims_.add(id, is_left_to_hardware ? idle_demand(demand.duration) : demand,
              is_plain(first, limits) ? start_of(cut, now) : now);
  // The tenant is charged its work's time alone, not the longer time that it takes in less room.
  queue_.charge(id, std::max(cut.mean.duration, launch_lead));
  accounts_[id].last_launch = now;
  accounts_[id].was_exclusive = cut.is_exclusive;
  const Duration each = cut.mean.duration / static_cast<std::int64_t>(cut.steps);
  nimble_.set_if(demand.known && cut.peak.spread <= small_spread && each < short_kernel, id, each);
  choice = {{.tenant = id, .steps = cut.steps, .room = offer.room, .narrow = offer.narrow},
            demand,
            offer.harm};
  return now;
}

const BatchPacker::Cut& BatchPacker::next_cut(const TenantView& tenant, TenantId id,
                                              const Limits& limits) {
  // With nothing to protect and no one to let pass, a request goes whole: every cut opens a gap.
  const bool goes_whole =
      queue_.is_even() && (tenant.pending[0].in_graph || nimble_.empty() ||
                           tenant.pending_time < short_kernel * std::ssize(tenant.pending));
  const Duration length = limits.segment.value_or(goes_whole ? Duration::max() : plain_segment);
  Cut& cut = accounts_[id].cut;
  if (cut.first == tenant.pending.data() && cut.sequence == tenant.sequence &&
      cut.length == length && cut.mean.known)
    return cut;

  const int lane = tenant.config.lane.count;
  const std::span<const Demand> steps =
      cut_segment(tenant.pending, length, limits.segment || tenant.config.keeps_to_lane ? lane : 0);
  cut = {tenant.pending.data(), tenant.sequence,        length, steps.size(), mean_demand(steps),
         peak_demand(steps),    may_narrow(steps, lane)};
  if (!features_.footprints)
    cut.mean = cut.peak = {.duration = cut.mean.duration, .known = cut.mean.known};
  const bool is_full_wave = steps[0].min_sms <= sms_ && 10 * steps[0].min_sms >= 9 * sms_;
  cut.is_exclusive = cut.steps == 1 && cut.peak.duration >= short_kernel &&
                     (is_full_wave || cut.peak.waves >= many_waves) &&
                     !fits_beside(cut.peak, {&cut.peak, 1});
  return cut;
}

// On the whole device if the targets allow, and else on the tenant's narrow lane.
BatchPacker::Offer BatchPacker::size_plain(const TenantView& tenant, TenantId id,
                                           const Limits& limits, Duration now) {
  const Cut& cut = accounts_[id].cut;
  const float part = static_cast<float>(tenant.config.lane.count) / static_cast<float>(sms_);
  if (!cut.may_narrow || !tenant.config.keeps_to_lane) {
    const double harm = harm_of(cut.mean, cut.peak, limits);
    if (!cut.may_narrow || limits.harm < part || harm <= limits.harm) {
      return make_offer(tenant, id, cut.mean, harm, limits, now);
    }
  }
  const Demand mean = confined(cut.mean, part);
  Offer offer =
      make_offer(tenant, id, mean, harm_of(mean, confined(cut.peak, part), limits), limits, now);
  offer.narrow = true;
  return offer;
}

// Beside other batch work an elastic kernel takes no more than it needs, and where the needs add up
// to more than the device, no more than an equal part or what the others leave. It takes less where
// it can then start now, and end sooner than if it waited for room.
BatchPacker::Offer BatchPacker::size_elastic(const TenantView& tenant, TenantId id,
                                             const Limits& limits, Duration now) {
  const Demand& natural = tenant.pending[0];
  const bool keeps_to_lane = tenant.config.keeps_to_lane && accounts_[id].cut.may_narrow;
  const auto offer_in = [&](float room) {
    const Demand demand = shrunk(natural, room);
    const Demand placed = keeps_to_lane
                              ? confined(demand, static_cast<float>(tenant.config.lane.count) /
                                                     static_cast<float>(sms_))
                              : demand;
    Offer offer = make_offer(tenant, id, placed, harm_of(placed, placed, limits), limits, now);
    offer.room = demand.held == natural.held ? 1 : room;
    return offer;
  };
  const float left = 1 - (static_cast<float>(needs_ - accounts_[id].need) / whole_room);
  const float fair = 1 / static_cast<float>(queue_.busy_tenants());
  const float wanted = fair < 1 ? std::min(natural.needed, std::max(fair, left)) : 1;
  const Offer full = offer_in(wanted);
  for (int part = 2; full.goes_at > now && part <= max_shrink; part *= 2) {
    const Offer offer = offer_in(wanted / static_cast<float>(part));
    if (now + offer.demand.duration >= full.goes_at + full.demand.duration) break;
    if (offer.goes_at <= now) return offer;
  }
  return full;
}

BatchPacker::Offer BatchPacker::make_offer(const TenantView& tenant, TenantId id,
                                           const Demand& mean, double harm, const Limits& limits,
                                           Duration now) {
  Offer offer{.demand = mean, .harm = harm};
  const Duration starves_at =
      std::max(accounts_[id].last_launch, tenant.arrival) + starvation_limit(mean);
  const bool is_in_the_way = limits.clear_by < Duration::max() &&
                             claims_.free_at(id, now) + mean.duration > limits.clear_by;
  offer.is_allowed = now >= starves_at || (harm <= limits.harm && !is_in_the_way);
  if (offer.is_allowed) {
    offer.goes_at = room_at(id, mean, is_plain(tenant.pending[0], limits), now);
  } else {
    offer.goes_at =
        is_in_the_way ? std::min(starves_at, limits.clear_by + launch_lead) : starves_at;
  }
  return offer;
}

// Work that leaves the requests no room takes all the SMs that it has blocks on. Any other takes
// only as much as it oversubscribes the SMs' time or DRAM.
double BatchPacker::harm_of(const Demand& mean, const Demand& peak, const Limits& limits) const {
  if (!features_.footprints || limits.requests.empty() || !fits_beside(peak, limits.requests))
    return peak.spread;
  float sm_load = mean.sm_load;
  float dram_load = mean.dram_load;
  for (const Demand& request : limits.requests) {
    sm_load += request.sm_load;
    dram_load += request.dram_load;
  }
  // The batch work's blocks go first to the SMs that the most pressed request leaves empty.
  const float crowded = mean.spread + limits.requests[0].spread - 1;
  const float overlap = crowded > 0 ? crowded / mean.spread : 0;
  return std::min<double>(peak.spread, least_harm + std::max({0.0F, sm_load - 1, dram_load - 1,
                                                              overlap * mean.sm_load}));
}

// Kernels of many waves lose nothing by taking turns, and then share the time fairly. With one
// wave, it pays if another tenant could run several kernels beside it, were the line not blocked.
bool BatchPacker::gains_by_turns(const Cut& cut) const {
  if (!cut.is_exclusive || cut.peak.waves > 1) return cut.is_exclusive && nimble_.empty();
  return !nimble_.empty() && 4 * nimble_.front().key < cut.peak.duration &&
         fits_beside(accounts_[nimble_.front().id].cut.peak, {&cut.peak, 1});
}

// An exclusive kernel starts only when those before it have ended.
Duration BatchPacker::start_of(const Cut& cut, Duration now) const {
  if (!cut.is_exclusive) return now;
  for (const auto& holder : claims_.holders()) {
    if (accounts_[holder.id].was_exclusive) now = claims_.free_at(holder.id, now);
  }
  return now;
}

// `now` if the segment fits beside the other batch tenants' when it would start. Otherwise, the
// time at which to look again.
Duration BatchPacker::room_at(TenantId id, const Demand& demand, bool is_plain, Duration now) {
  const Duration start = claims_.free_at(id, now + launch_lead);
  const bool takes_turns = is_plain && gains_by_turns(accounts_[id].cut);
  if (takes_turns && start > now + launch_lead) return start - launch_lead;

  Duration next_release = Duration::max();
  residents_.clear();
  for (const auto& holder : claims_.holders()) {
    if (holder.id == id) continue;
    const auto [held, until] = claims_.claim_at(holder.id, start, now);
    if (held == nullptr) continue;
    // Between equals, only exclusive kernels wait for each other.
    if (is_plain && held->known && !(takes_turns && accounts_[holder.id].was_exclusive)) continue;
    residents_.push_back(*held);
    next_release = std::min(next_release, until);
  }
  return fits_beside(demand, residents_) ? now : next_release - launch_lead;
}

}  // namespace infill
