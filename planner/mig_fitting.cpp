#include "planner/mig_fitting.hpp"

#include <numeric>

namespace infill {
namespace {

constexpr const char* too_many = "their instances would not fit on one card";

class MigFitter {
 public:
  MigFitter(const Trials& trials, MigLayout layout, bool is_sliced)
      : trials_(trials), layout_(std::move(layout)), is_sliced_(is_sliced) {
    std::ranges::sort(layout_);  // The smallest first, as in the table.
  }

  PlannedGpu operator()(const TenantSet& tenants) const {
    PlannedGpu apart = layout_.empty() ? cut_to_size(tenants) : share_out(tenants, layout_, false);
    if (apart.works() || !is_sliced_ || tenants.size() == 1) return apart;
    if (!layout_.empty()) return share_out(tenants, layout_, true);
    for (const MigProfile& profile : trials_.mig()) {
      if (profile.starts.size() == 1) break;  // That is plain time-slicing.
      apart = share_out(tenants, filled_with(profile), true);
      if (apart.works()) break;
    }
    return apart;
  }

  // If none serves it, the largest.
  [[nodiscard]] const MigProfile& smallest_for(std::size_t tenant) const {
    const auto found = std::ranges::find_if(
        trials_.mig(), [&](const MigProfile& profile) { return serves(profile, tenant); });
    return found == trials_.mig().end() ? trials_.mig().back() : *found;
  }

 private:
  [[nodiscard]] bool serves(const MigProfile& profile, std::size_t tenant) const {
    return trials_.run(Sharing::in_turn, {tenant}, &profile).works();
  }

  [[nodiscard]] PlannedGpu cut_to_size(const TenantSet& tenants) const {
    MigLayout layout;
    std::vector<TenantSet> seats;
    for (const std::size_t tenant : tenants) {
      layout.push_back(&smallest_for(tenant));
      seats.push_back({tenant});
    }
    if (!is_legal(layout)) return {.failure = too_many};
    // Slices that are left over go to the tenants in turn.
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t i = 0; i < layout.size(); ++i) has_grown |= grow(layout, i, tenants[i]);
    }
    return run(layout, seats);
  }

  bool grow(MigLayout& layout, std::size_t i, std::size_t tenant) const {
    const MigProfile* const before = layout[i];
    for (const MigProfile& larger : trials_.mig()) {
      layout[i] = &larger;
      if (larger.compute_slices > before->compute_slices && is_legal(layout) &&
          serves(larger, tenant))
        return true;
    }
    layout[i] = before;
    return false;
  }

  // The most demanding tenant first, on the smallest free instance that serves it; or if they may
  // share, on the one with the least load for its size.
  [[nodiscard]] PlannedGpu share_out(TenantSet tenants, const MigLayout& layout,
                                     bool may_share) const {
    std::ranges::stable_sort(tenants, std::greater(), [&](std::size_t tenant) {
      return std::pair(&smallest_for(tenant), trials_.load(tenant));
    });
    std::vector<TenantSet> seats(layout.size());
    std::vector<double> loads(layout.size());
    std::vector<std::size_t> order(layout.size());
    std::iota(order.begin(), order.end(), 0);
    for (const std::size_t tenant : tenants) {
      const std::size_t best = std::ranges::min(order, {}, [&](std::size_t i) {
        return std::tuple(!serves(*layout[i], tenant),
                          may_share ? (loads[i] + trials_.load(tenant)) / layout[i]->gpu.sms : 0,
                          seats[i].size());
      });
      if (!may_share && !seats[best].empty()) return {.failure = too_many};
      seats[best].push_back(tenant);
      loads[best] += trials_.load(tenant);
    }
    return run(layout, seats);
  }

  [[nodiscard]] PlannedGpu run(const MigLayout& layout, const std::vector<TenantSet>& seats) const {
    PlannedGpu gpu{.layout = names_of(layout)};
    for (std::size_t i = 0; i < layout.size() && gpu.works(); ++i) {
      if (seats[i].empty()) continue;
      const PlannedGpu& instance = trials_.run(Sharing::in_turn, seats[i], layout[i]);
      for (const Outcome& outcome : instance.tenants)
        gpu.tenants.emplace_back(outcome).instance = i;
      if (!instance.works()) gpu.failure = instance.failure + " on a " + layout[i]->name;
    }
    std::ranges::sort(gpu.tenants, {}, &Outcome::tenant);
    return gpu;
  }

  const Trials& trials_;
  MigLayout layout_;
  bool is_sliced_;
};

}  // namespace

PlacementRules mig_fitting(const Trials& trials, const MigLayout& layout, bool is_sliced) {
  const MigFitter fitter(trials, layout, is_sliced);
  const auto size = [&trials, fitter, is_sliced](std::size_t tenant) {
    const MigProfile& profile = fitter.smallest_for(tenant);
    const MigProfile& whole = trials.mig().back();
    const double part = std::max(1.0 * profile.compute_slices / whole.compute_slices,
                                 1.0 * profile.memory_slices / whole.memory_slices);
    return is_sliced ? trials.load(tenant) : part;
  };
  return {fitter, size};
}

}  // namespace infill
