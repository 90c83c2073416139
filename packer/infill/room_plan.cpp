#include "packer/infill/room_plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace infill {
namespace {

// Fractions that add up to 1 may round to a little more.
constexpr float whole_sm = 1.001F;

// Returns the index of the largest size within `room`, or of the smallest if none is.
std::size_t largest_within(const Sizes& sizes, float room) {
  std::size_t index = 0;
  while (index + 1 < sizes.count && sizes.list[index + 1].room() <= whole_sm * room) ++index;
  return index;
}

}  // namespace

void RoomPlan::restart(std::size_t tenants) {
  members_.assign(tenants, {});
  planned_.clear();
  planned_.reserve(tenants);
  trial_.set_tenants(tenants);
}

void RoomPlan::set_busy(TenantId id, bool is_busy, Micros now) noexcept {
  Micros& since = members_[id].idle_since;
  since = is_busy ? Micros::max() : std::min(since, now);
}

void RoomPlan::leave(TenantId id) noexcept {
  if (!std::exchange(members_[id].is_planned, false)) return;
  std::erase(planned_, id);
  must_start_ = true;
}

Sizes::Size RoomPlan::grant(TenantId id, double weight, const Demand& kernel, Micros time,
                            std::size_t launches, Micros now) noexcept {
  Member& member = members_[id];
  if (!std::exchange(member.is_planned, true)) {
    planned_.push_back(id);
    must_start_ = true;
  }
  const auto given = static_cast<float>(weight);
  must_start_ |= std::exchange(member.weight, given) != given;
  member.time = std::max(static_cast<float>(time.count()), 1e-3F);
  member.host_time = static_cast<float>(launches) * static_cast<float>(tuned::launch_cost.count());
  bool has_changed = std::exchange(member.source, kernel.sizes) != kernel.sizes;
  if (has_changed) describe(member, kernel);
  must_start_ |= has_changed && fills_in_;

  // One tenant is looked at for each launch, so that a launch costs little however many there are.
  turn_ = (turn_ + 1) % planned_.size();
  const TenantId next = planned_[turn_];
  if (members_[next].idle_since < now - tuned::longest_piece) leave(next);
  if (planned_.size() > tuned::looked_at)
    return member.sizes.list[largest_within(member.sizes, 1 / static_cast<float>(planned_.size()))];
  if (std::exchange(must_start_, false)) {
    start_from_parts();
    fills_in_ = is_best_left_to_fill_in();
    has_changed = true;
  }
  if (fills_in_) return {};
  if (has_changed) idle_turns_ = 0;
  if (idle_turns_ < planned_.size() && has(next)) {
    const bool has_improved = improve(members_[next]);
    idle_turns_ = has_improved ? 0 : idle_turns_ + 1;
    has_changed |= has_improved;
  }
  if (has_changed) restart_trial();
  if (trial_.way() == RoomTrial::Way::natural) return {};
  return member.sizes.list[trial_.way() == RoomTrial::Way::parts ? member.part : member.size];
}

void RoomPlan::finish(TenantId id, Micros work, Micros now) noexcept {
  // With too many tenants to plan, `must_start_` stays set.
  const bool is_on_trial = has(id) && planned_.size() > 1 && !must_start_ && !fills_in_;
  trial_.finish(id, work, now, is_on_trial ? planned_ : std::span<const TenantId>(),
                [&](TenantId other) { return members_[other].weight / weights_; });
}

// Takes in the tenant's next kernel, which takes over the room of the one before it.
void RoomPlan::describe(Member& member, const Demand& kernel) const noexcept {
  member.offered = *kernel.sizes;
  member.has_waves = kernel.waves > 1;
  member.sm_load = uses_footprints_ ? kernel.sm_load : 0;
  member.dram_load = uses_footprints_ ? kernel.dram_load : 0;
  for (Sizes::Size& size : std::span(member.offered.list).first(member.offered.count)) {
    if (!size.grant.shrinks() || size.spread < 1) continue;
    // A shrunk kernel ends with its fullest SM, and blocks do not always land evenly. One more
    // block there costs most to a kernel that has few, and keeps the SM busy with them.
    const float uneven = member.sm_load * (1 + (tuned::extra_block / size.held[0]));
    const float chance = std::min(1.0F, tuned::extra_block / size.held[0]);
    size.risk = std::lerp(1.0F, std::max(1.0F, uneven / size.slowdown), chance);
  }
  if (!uses_footprints_) {
    for (Sizes::Size& size : member.offered.list) size.held.fill(size.room());
  }
  const float room = member.chosen().room();
  choose_sizes(member);
  member.size = std::min(largest_within(member.sizes, room), member.largest());
}

// Half blocks land unevenly, and then so do the blocks of other kernels. Where that would cost a
// neighbour much, since it is bound by arithmetic, the tenant goes without them.
void RoomPlan::choose_sizes(Member& member) const noexcept {
  const bool keeps_even = std::ranges::any_of(planned_, [&](TenantId id) {
    return &members_[id] != &member && members_[id].sm_load > tuned::arithmetic_load;
  });
  const Sizes& offered = member.offered;
  Sizes& sizes = member.sizes;
  sizes.count = sizes.needed = 0;
  for (std::size_t i = 0; i < offered.count; ++i) {
    if (keeps_even && offered.list[i].has_half_blocks && i + 1 < offered.count) continue;
    if (i < offered.needed) ++sizes.needed;
    sizes.list[sizes.count++] = offered.list[i];
  }
  member.part = largest_within(sizes, member.weight / std::max(weights_, member.weight));
}

// Gives each tenant its weight's part of every SM, and works out how fast the host can launch.
void RoomPlan::start_from_parts() noexcept {
  weights_ = 0;
  for (const TenantId id : planned_) weights_ += members_[id].weight;
  for (const TenantId id : planned_) {
    Member& member = members_[id];
    choose_sizes(member);
    member.size = member.part;
  }

  // Find the host's time for one round of launches, by fixed-point iteration. A short segment is
  // launched in every round, and one that is longer than a round counts in proportion.
  host_period_ = 0;
  for (const TenantId id : planned_) host_period_ += members_[id].host_time;
  for (int pass = 0; pass < 4; ++pass) {
    const float last = std::exchange(host_period_, 0);
    for (const TenantId id : planned_)
      host_period_ += members_[id].host_time * std::min(1.0F, last / members_[id].time);
  }
}

// Returns whether exactly one kernel has several waves, every other is much longer, and their needs
// do not fit together. No kernel should then shrink: the short blocks of the first fill every slot
// that the others leave, and the others hardly wait for it.
bool RoomPlan::is_best_left_to_fill_in() const noexcept {
  const auto filler =
      std::ranges::find_if(planned_, [&](TenantId id) { return members_[id].has_waves; });
  if (filler == planned_.end()) return false;
  const Member& large = members_[*filler];
  float room = large.sizes.list[large.sizes.needed].room();
  for (const TenantId id : planned_) {
    const Member& other = members_[id];
    if (id == *filler) continue;
    if (other.has_waves || other.time < tuned::much_longer * large.time) return false;
    room += other.sizes.list[other.sizes.count - 1].room();
  }
  return room > whole_sm;
}

// Takes the best of the plans that differ by a step or two in this tenant's size. If the tenant
// outgrows the SM, one other makes way. Returns whether the plan has changed.
bool RoomPlan::improve(Member& member) noexcept {
  constexpr std::size_t longest_step = 2;
  struct Move {
    float worth = 0;
    std::size_t size = 0;
    Member* other = nullptr;
    std::size_t other_size = 0;
  };
  const std::size_t before = member.size;
  const float limit = std::max(whole_sm, fullest());
  Move best{worth() + tuned::least_gain, before, &member, before};
  const auto fits_with = [&](Member& other) {
    if (fullest() > limit) return false;
    if (const float value = worth(); value > best.worth)
      best = {value, member.size, &other, other.size};
    return true;
  };
  for (member.size = before - std::min(before, longest_step);
       member.size <= std::min(before + longest_step, member.largest()); ++member.size) {
    if (member.size == before || fits_with(member)) continue;
    for (const TenantId id : planned_) {
      Member& other = members_[id];
      const std::size_t kept = other.size;
      while (&other != &member && other.size > 0 && kept - other.size < 2 * longest_step) {
        --other.size;
        if (fits_with(other)) break;
      }
      other.size = kept;
    }
  }
  member.size = best.size;
  best.other->size = best.other_size;
  return best.size != before;
}

// Restarts the trial, with an estimate of what natural launches would score, so that it can skip a
// hopeless try. Large kernels then take turns, and each gets time in proportion to its length.
void RoomPlan::restart_trial() noexcept {
  float round = 0;
  for (const TenantId id : planned_) round += members_[id].time;
  bool differs = false;
  float in_turns = 0;
  for (const TenantId id : planned_) {
    const Member& member = members_[id];
    differs |= member.size != member.part;
    in_turns += member.weight / weights_ * std::log(member.time / round);
  }
  trial_.restart(differs, in_turns + tuned::room_doubt);
}

// Returns the time from one of the tenant's segments to the next, if others slow it by `stretch`.
float RoomPlan::period(const Member& member, float stretch) const noexcept {
  constexpr auto gap = static_cast<float>(tuned::launch_gap.count());
  return std::max(host_period_, (member.running() * stretch) + gap);
}

// Returns the part that the plan takes of the scarcest resource. A kernel *passes* if it waits for
// the host, or has blocks on only some SMs. Such kernels can take turns in the same place.
float RoomPlan::fullest() const noexcept {
  Held steady{};   // What the other kernels hold, as a mean over the SMs.
  Held uneven{};   // How much less than that they hold on the emptiest SMs.
  Held passing{};  // What the passing kernels hold, as a mean over the SMs and over time.
  Held largest{};  // The most that one of them needs on an SM where it has blocks.
  for (const TenantId id : planned_) {
    const Member& member = members_[id];
    const auto& [grant, slowdown, risk, spread, even_part, held, has_half_blocks] = member.chosen();
    const bool passes = member.running() < host_period_ || spread < 1;
    for (std::size_t r = 0; r < sm_resource_count; ++r) {
      if (passes) {
        passing[r] += held[r] * member.running() / period(member);
        largest[r] = std::max(largest[r], held[r] / spread);
      } else {
        steady[r] += held[r];
        uneven[r] = std::max(uneven[r], held[r] * (1 - even_part));
      }
    }
  }
  for (std::size_t r = 0; r < sm_resource_count; ++r)
    steady[r] += std::max(passing[r], largest[r] - uneven[r]);
  return std::ranges::max(steady);
}

// Returns the weighted mean of the logarithms of the tenants' speeds, less a constant.
float RoomPlan::worth() const noexcept {
  float sms = 0;
  float dram = 0;
  for (const TenantId id : planned_) {
    const Member& member = members_[id];
    const float speed = member.time / period(member);
    sms += member.sm_load * speed;
    dram += member.dram_load * speed;
  }
  float sum = 0;
  for (const TenantId id : planned_) {
    const Member& member = members_[id];
    // Busy SMs slow all their warps. Busy DRAM slows a kernel by as much as it depends on DRAM.
    const float stretch = std::max({1.0F, sms, 1 + (member.dram_load * (dram - 1))});
    sum -= member.weight * std::log(period(member, stretch * member.chosen().risk));
  }
  return sum / weights_;
}

}  // namespace infill
