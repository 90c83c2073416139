// The `partition` policy splits the SMs into fixed green contexts. Work that could hang on its
// narrow lane runs on the whole device, as it does under any policy.

#include <algorithm>
#include <numeric>

#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class Partition final : public Policy {
 public:
  explicit Partition(Settings& settings)
      : classes_(settings),
        by_target_(settings.whole("by_target", 0, 0, 1) == 1),
        split_(settings.list("split", 1, 4096)) {}

  [[nodiscard]] bool keeps_to_lanes() const noexcept override { return true; }

  [[nodiscard]] std::vector<SmSpan> plan_lanes(std::span<const Applicant> tenants,
                                               const Hardware& hardware) const override {
    std::vector<TenantConfig> configs(tenants.size());
    std::ranges::transform(tenants, configs.begin(), &Applicant::config);
    const std::vector<int> parts = parts_of(configs);
    const std::vector<int> sizes = sizes_for(parts, hardware);
    std::vector<SmSpan> planned(tenants.size());
    if (sizes.size() < 2) return planned;
    std::vector<SmSpan> lanes;
    lanes.reserve(sizes.size());
    for (const int groups : sizes) {
      lanes.push_back({lanes.empty() ? 0 : lanes.back().end(), groups * hardware.sm_group});
    }
    // The last lane also takes the leftover SMs that make no whole group.
    lanes.back().count = hardware.sms - lanes.back().first;
    for (std::size_t i = 0; i < tenants.size(); ++i)
      planned[i] = lanes[static_cast<std::size_t>(parts[i]) % lanes.size()];
    return planned;
  }

  // Each value to try for `split` makes one part a few groups of SMs larger, or one group smaller.
  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& hardware) const override {
    const std::vector<int> sizes = sizes_for(parts_of(tenants), hardware);
    Knob split{"split", {}};
    for (std::size_t part = 0; part < sizes.size() && sizes.size() > 1; ++part) {
      for (const int change : {1, 2, 4, -1}) {
        std::vector<int> moved = sizes;
        moved[part] = std::max(1, moved[part] + change);
        fit(moved, hardware, part);
        if (moved != sizes) split.values.push_back(list_text(moved));
      }
    }
    return {{"by_target", {"0", "1"}}, split, Classes::knob(tenants)};
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    return classes_.set_tenants(tenants, hardware);
  }

  void update(Tenants tenants, TenantId id) override {
    // The depth is limited, since launching all of a long request's pieces would block the host.
    constexpr int depth = 8;
    order_.update(id, tenants[id], tenants[id].in_flight < depth);
  }

  Decision decide(Tenants tenants, Duration /*now*/) override {
    Decision decision = order_.next(tenants);
    if (decision.steps == 0) return decision;
    const TenantView& tenant = tenants[decision.tenant];
    // A segment ends only where the lane changes.
    decision.steps = cut_segment(tenant.pending, Duration::max(), tenant.config.lane.count).size();
    return decision;
  }

 private:
  // Returns the index of each tenant's part of the split. Every tenant has its own part, unless
  // `by_target` puts the tenants with equal targets together.
  [[nodiscard]] std::vector<int> parts_of(std::span<const TenantConfig> tenants) const {
    std::vector<int> parts = ranks_by_target(tenants);
    if (!by_target_ || std::ranges::max(parts) == 0) std::iota(parts.begin(), parts.end(), 0);
    return parts;
  }

  // Returns each part's size in groups of SMs. The sizes come from the setting `split` if it has
  // one for each part, and are equal if it does not.
  [[nodiscard]] std::vector<int> sizes_for(const std::vector<int>& parts,
                                           const Hardware& hardware) const {
    if (hardware.sm_group == 0) return {};
    const auto count = static_cast<std::size_t>(
        std::min(std::ranges::max(parts) + 1, hardware.sms / hardware.sm_group));
    std::vector<int> sizes = split_.size() == count ? split_ : std::vector(count, 1);
    fit(sizes, hardware, count);
    return sizes;
  }

  // Shrinks the largest part or grows the smallest, one group at a time, until the parts fill the
  // device exactly. The part at index `kept` changes only if no other can.
  static void fit(std::vector<int>& sizes, const Hardware& hardware, std::size_t kept) {
    int spare = (hardware.sms / hardware.sm_group) - std::reduce(sizes.begin(), sizes.end());
    while (spare != 0 && !sizes.empty()) {
      const int step = spare > 0 ? 1 : -1;
      std::size_t chosen = kept;
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        if (i == kept || sizes[i] + step < 1) continue;
        if (chosen == kept || sizes[i] * step < sizes[chosen] * step) chosen = i;
      }
      sizes[chosen] += step;
      spare -= step;
    }
  }

  Classes classes_;
  bool by_target_;
  std::vector<int> split_;
  ArrivalOrder order_;
};

}  // namespace

std::unique_ptr<Policy> make_partition_policy(Settings& settings) {
  return std::make_unique<Partition>(settings);
}

}  // namespace infill
