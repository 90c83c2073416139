#include "planner/mig_rules.hpp"

#include <numeric>

namespace infill {
namespace {

constexpr const char* too_many = "their instances would not fit on one card";

// A `MigPlacer` puts a set of tenants on the MIG instances of one card.
class MigPlacer {
 public:
  MigPlacer(const SharingSimulator& simulator, MigLayout layout, bool is_time_sliced)
      : simulator_(simulator), layout_(std::move(layout)), is_time_sliced_(is_time_sliced) {
    // The layout points into the table of MIG profiles, so this puts the smallest instance first.
    std::ranges::sort(layout_);
  }

  PlannedGpu operator()(const TenantSet& tenants) const {
    PlannedGpu apart =
        layout_.empty() ? choose_layout(tenants) : assign_to_layout(tenants, layout_, false);
    if (apart.works() || !is_time_sliced_ || tenants.size() == 1) return apart;
    if (!layout_.empty()) return assign_to_layout(tenants, layout_, true);
    for (const MigProfile& profile : simulator_.mig()) {
      // A profile with one instance a card would be plain time-slicing.
      if (profile.starts.size() == 1) break;
      apart = assign_to_layout(tenants, filled_with(profile), true);
      if (apart.works()) break;
    }
    return apart;
  }

  // Returns the smallest MIG profile that serves the tenant, or the largest if no profile does.
  [[nodiscard]] const MigProfile& smallest_for(std::size_t tenant) const {
    const auto found = std::ranges::find_if(
        simulator_.mig(), [&](const MigProfile& profile) { return serves(profile, tenant); });
    return found == simulator_.mig().end() ? simulator_.mig().back() : *found;
  }

 private:
  [[nodiscard]] bool serves(const MigProfile& profile, std::size_t tenant) const {
    return simulator_.run(Sharing::in_turn, {tenant}, &profile).works();
  }

  // Gives each tenant its own instance, of the smallest size that serves it, and then grows the
  // instances.
  [[nodiscard]] PlannedGpu choose_layout(const TenantSet& tenants) const {
    MigLayout layout;
    std::vector<TenantSet> instance_tenants;
    for (const std::size_t tenant : tenants) {
      layout.push_back(&smallest_for(tenant));
      instance_tenants.push_back({tenant});
    }
    if (!is_legal(layout)) return {.failure = too_many};
    // The slices that are left over go to the tenants in turn.
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t i = 0; i < layout.size(); ++i) has_grown |= grow(layout, i, tenants[i]);
    }
    return run(layout, instance_tenants);
  }

  // Enlarges instance `i` to the next size that fits and serves the tenant. Returns false if it
  // cannot.
  bool grow(MigLayout& layout, std::size_t i, std::size_t tenant) const {
    const MigProfile* const before = layout[i];
    for (const MigProfile& larger : simulator_.mig()) {
      layout[i] = &larger;
      if (larger.compute_slices > before->compute_slices && is_legal(layout) &&
          serves(larger, tenant))
        return true;
    }
    layout[i] = before;
    return false;
  }

  // Assigns tenants to the instances of `layout`, the most demanding tenant first. Each gets the
  // smallest free instance that serves it. With `may_share`, each gets the serving instance that
  // has the least load for its size.
  [[nodiscard]] PlannedGpu assign_to_layout(TenantSet tenants, const MigLayout& layout,
                                            bool may_share) const {
    std::ranges::stable_sort(tenants, std::greater(), [&](std::size_t tenant) {
      return std::pair(&smallest_for(tenant), simulator_.load(tenant));
    });
    std::vector<TenantSet> instance_tenants(layout.size());
    std::vector<double> loads(layout.size());
    std::vector<std::size_t> order(layout.size());
    std::iota(order.begin(), order.end(), 0);
    for (const std::size_t tenant : tenants) {
      const std::size_t best = std::ranges::min(order, {}, [&](std::size_t i) {
        return std::tuple(!serves(*layout[i], tenant),
                          may_share ? (loads[i] + simulator_.load(tenant)) / layout[i]->gpu.sms : 0,
                          instance_tenants[i].size());
      });
      if (!may_share && !instance_tenants[best].empty()) return {.failure = too_many};
      instance_tenants[best].push_back(tenant);
      loads[best] += simulator_.load(tenant);
    }
    return run(layout, instance_tenants);
  }

  [[nodiscard]] PlannedGpu run(const MigLayout& layout,
                               const std::vector<TenantSet>& instance_tenants) const {
    PlannedGpu gpu{.layout = names_of(layout)};
    for (std::size_t i = 0; i < layout.size() && gpu.works(); ++i) {
      if (instance_tenants[i].empty()) continue;
      const PlannedGpu& instance = simulator_.run(Sharing::in_turn, instance_tenants[i], layout[i]);
      for (const Outcome& outcome : instance.tenants)
        gpu.tenants.emplace_back(outcome).instance = i;
      if (!instance.works()) gpu.failure = instance.failure + " on a " + layout[i]->name;
    }
    std::ranges::sort(gpu.tenants, {}, &Outcome::tenant);
    return gpu;
  }

  const SharingSimulator& simulator_;
  MigLayout layout_;
  bool is_time_sliced_;
};

}  // namespace

PlacementRules mig_rules(const SharingSimulator& simulator, const MigLayout& layout,
                         bool is_time_sliced) {
  const MigPlacer placer(simulator, layout, is_time_sliced);
  const auto size = [&simulator, placer, is_time_sliced](std::size_t tenant) {
    const MigProfile& profile = placer.smallest_for(tenant);
    const MigProfile& whole = simulator.mig().back();
    const double part = std::max(1.0 * profile.compute_slices / whole.compute_slices,
                                 1.0 * profile.memory_slices / whole.memory_slices);
    return is_time_sliced ? simulator.load(tenant) : part;
  };
  return {placer, size};
}

}  // namespace infill
