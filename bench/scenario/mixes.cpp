#include "bench/scenario/mixes.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/errors.hpp"

namespace infill {
namespace {

constexpr std::size_t largest_mix = 6;

// Returns the tenants, followed by one for each other size of their workloads.
std::vector<TenantSpec> with_other_sizes(const std::vector<TenantSpec>& tenants) {
  std::vector<TenantSpec> all = tenants;
  for (const TenantSpec& tenant : tenants) {
    const kernels::Recipe* const own = recipe_of(tenant.workload);
    if (own == nullptr) continue;
    for (const kernels::Recipe& recipe : kernels::all_sizes(*own)) {
      const auto has_it = [&](const TenantSpec& other) {
        return recipe_of(other.workload) == &recipe;
      };
      if (std::ranges::any_of(all, has_it)) continue;
      TenantSpec& other = all.emplace_back(tenant);
      other.name += "-" + (recipe.size_name.empty() ? "large" : recipe.size_name);
      other.workload = workload_of(recipe);
      other.role = TenantSpec::Role::other_size;
    }
  }
  return all;
}

}  // namespace

void draw_mixes(Scenario& scenario, bool every_size) {
  std::vector<TenantSpec>& tenants = scenario.tenants;
  if (scenario.sweep || scenario.mix_count > 0)
    std::ranges::move(std::exchange(scenario.extras, {}), std::back_inserter(tenants));
  if (scenario.mix_count == 0) return;
  const std::vector<TenantSpec> pool =
      every_size ? with_context(scenario.origin, [&] { return with_other_sizes(tenants); })
                 : tenants;
  if (pool.size() < 2)
    throw InputError(scenario.origin + ": random mixes need at least two workloads to draw from");

  // Each entry is the index in `tenants` of one of the pool, once it is there.
  std::vector<std::optional<std::size_t>> places(pool.size());
  for (std::size_t i = 0; i < tenants.size(); ++i) places[i] = i;
  std::vector<std::size_t> order(pool.size());
  std::iota(order.begin(), order.end(), 0);
  // The standard's distributions differ between libraries, so the draws use the engine alone.
  std::mt19937_64 random(scenario.seed);
  while (scenario.mixes.size() < scenario.mix_count) {
    std::vector<std::size_t>& mix = scenario.mixes.emplace_back();
    const std::size_t size = 2 + (random() % (std::min(largest_mix, pool.size()) - 1));
    for (std::size_t i = 0; i < size; ++i) {
      std::swap(order[i], order[i + (random() % (order.size() - i))]);
      std::optional<std::size_t>& place = places[order[i]];
      mix.push_back(place.value_or(tenants.size()));
      if (!std::exchange(place, mix.back())) tenants.push_back(pool[order[i]]);
    }
  }
}

}  // namespace infill
