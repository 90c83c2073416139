#include "packer/gate/shares.hpp"

#include <map>
#include <string_view>
#include <utility>

namespace infill::gate {
namespace {

// A process that wants less than this part of the time is not worth holding others for.
constexpr double least_wanting = 0.05;
// Parts that differ by less than this factor are left to the GPU's time slices.
constexpr double clearly_more = 1.1;
// This keeps a pace from rounding to nothing.
constexpr double least_part = 1e-4;

// A `Rivals` holds the members of one level: the groups, a group's tenants, or a tenant's
// processes.
struct Rivals {
  double wanting = 0;   // The sum of the members' `wanting`.
  double weighted = 0;  // The same, with each multiplied by the member's weight.
  double heaviest = 0;  // The greatest weight of a member that is at work.

  void add(double weight, double member_wanting) {
    wanting += member_wanting;
    weighted += weight * member_wanting;
    if (member_wanting >= least_wanting) heaviest = std::max(heaviest, weight);
  }
  // Returns the part of the time for which any member wants the GPU.
  [[nodiscard]] double joint_wanting() const { return std::min(wanting, 1.0); }
  // Returns a member's weight as a part of all the weights that it meets when it wants the GPU. Its
  // own counts in full, and each other's for the part of the time that that one wants it.
  [[nodiscard]] double part_of(double weight, double member_wanting) const {
    return weight / (weight + std::max(0.0, weighted - (weight * member_wanting)));
  }
};

using GroupKey = std::pair<std::string_view, std::uint32_t>;

GroupKey group_of(const Claim& claim) {
  return {claim.group, claim.group.empty() ? claim.user : 0};
}

// Averages the time since the last review with what went before, which thus fades in a few reviews.
void take_in(Claim& claim, Duration elapsed) {
  const Totals before = std::exchange(claim.reviewed, claim.totals);
  const auto rate = [](Duration part, Duration whole) {
    return std::clamp(Micros(part) / std::max<Duration>(whole, 1ms), 0.0, 1.0);
  };
  const Duration open = elapsed - (claim.totals.yielded - before.yielded);
  claim.wanting = (claim.wanting + rate(claim.totals.wanting - before.wanting, elapsed)) / 2;
  claim.working = (claim.working + rate(claim.totals.worked - before.worked, open)) / 2;
}

void find_parts(std::span<Claim* const> claims) {
  std::map<std::uint64_t, std::pair<const Claim*, Rivals>> tenants;
  for (const Claim* claim : claims) {
    auto& [first, processes] = tenants[claim->tenant];
    first = claim;
    processes.add(1, claim->wanting);
  }
  std::map<GroupKey, Rivals> groups;
  for (const auto& [id, tenant] : tenants)
    groups[group_of(*tenant.first)].add(tenant.first->weight, tenant.second.joint_wanting());
  const auto weight_of = [](const GroupKey& key, const Rivals& members) {
    return key.first.empty() ? members.heaviest : 1;
  };
  Rivals everyone;
  for (const auto& [key, members] : groups)
    everyone.add(weight_of(key, members), members.joint_wanting());

  for (Claim* claim : claims) {
    const Rivals& processes = tenants[claim->tenant].second;
    const Rivals& members = groups[group_of(*claim)];
    const double counted = weight_of(group_of(*claim), members);
    const double weight = claim->group.empty() ? std::max(counted, claim->weight) : counted;
    const double part = everyone.part_of(weight, members.joint_wanting() * counted / weight) *
                        members.part_of(claim->weight, processes.joint_wanting()) *
                        processes.part_of(1, claim->wanting);
    claim->allowance = {std::max(part, least_part)};
  }
}

}  // namespace

void review_shares(std::span<Claim* const> claims, Duration elapsed) {
  for (Claim* claim : claims) take_in(*claim, elapsed);
  find_parts(claims);
  double wanting = 0;
  double working = 0;
  double greatest = 0;
  for (const Claim* claim : claims) {
    wanting += claim->wanting;
    working += claim->working;
    if (claim->wanting >= least_wanting) greatest = std::max(greatest, claim->allowance.part);
  }
  // Under MPS, processes overlap, and so together can do more than one unit of work at a time.
  const double capacity = std::max(working, 1.0);
  for (Claim* claim : claims) {
    const double unwanted = 1 - (wanting - claim->wanting);
    const double pace = std::max(capacity * claim->allowance.part, unwanted);
    if (greatest > clearly_more * claim->allowance.part && pace < 1) claim->allowance.pace = pace;
  }
}

}  // namespace infill::gate
