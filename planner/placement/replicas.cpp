#include "planner/placement/replicas.hpp"

#include <cmath>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "runtime/config/tenant_rules.hpp"

namespace infill {
namespace {

constexpr int max_replicas = 4096;

// A job of several GPUs is a program of its own, so infill does not schedule it.
Sharing sharing_alone(const TenantSpec& spec, const Mode& mode) {
  return mode.changes_code() && spec.gpu_count() == 1 ? Sharing::infill : Sharing::in_turn;
}

Seconds time_under(Sharing sharing, const Need& need) {
  return sharing == Sharing::infill ? need.captured_time : need.time;
}

// Returns the least count from `least` on that suffices, by doubling strides and then bisecting.
template <class Suffices>
std::optional<int> least_count(int least, Suffices suffices) {
  int bad = least - 1;
  int good = least;
  for (int stride = 1; !suffices(good); stride *= 2) {
    if (good == max_replicas) return std::nullopt;
    bad = std::exchange(good, std::min(max_replicas, good + stride));
  }
  while (good - bad > 1) {
    const int middle = (good + bad) / 2;
    (suffices(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace

int replicas_to_keep_up(const SharingSimulator& simulator, std::size_t tenant, Sharing sharing) {
  const Need& need = simulator.need({tenant});
  const double count = std::ceil(need.peak.rate * time_under(sharing, need).count() /
                                 (1 - simulator.options().headroom));
  if (count > max_replicas) {
    throw InputError(
        fmt::format("{} needs over {} replicas of {}. Check its rate, and the unit of its arrivals",
                    tenant_label(simulator.spec({tenant}).name), max_replicas,
                    simulator.card().scenario().gpu.name));
  }
  return std::max(simulator.spec({tenant}).min_replicas, static_cast<int>(count));
}

PlannedGpu put_on_whole_cards(const SharingSimulator& simulator, const Mode& mode,
                              const Replica& replica) {
  const TenantSpec& spec = simulator.spec(replica);
  PlannedGpu gpu = simulator.run(sharing_alone(spec, mode), {replica});
  gpu.count = static_cast<std::size_t>(spec.gpu_count());
  return gpu;
}

Replication replicate(const SharingSimulator& simulator, const PlacementRules& rules,
                      std::size_t tenant) {
  const TenantSpec& spec = simulator.spec({tenant});
  const Need& need = simulator.need({tenant});
  const Sharing sharing = sharing_alone(spec, *rules.mode);
  const int least = replicas_to_keep_up(simulator, tenant, sharing);
  const auto suffices = [&](int count) {
    return put_on_whole_cards(simulator, *rules.mode, {tenant, 0, count}).works();
  };
  // More replicas only shorten queues.
  const bool can_gain =
      spec.arrivals && time_under(sharing, need) < need.goal.target.value_or(Duration::max());
  const int count = can_gain ? least_count(least, suffices).value_or(least) : least;
  const bool is_memory_known = spec.memory > 0 && simulator.card().scenario().gpu.memory > 0;
  if (spec.gpu_count() > 1 || !is_memory_known || !suffices(count)) return {count, true};
  if (!rules.mode->uses_mig && !rules.has_fixed_parts()) return {count};

  // More replicas have shorter queues, and may make do with parts that are smaller in all.
  Replication best{count, true};
  double least_size = count + 1;
  for (const int other : {count, count + 1, 2 * count}) {
    const Replica replica{tenant, 0, other};
    if ((other > count && !spec.arrivals) || !rules.put_on_one_gpu({replica}).works()) continue;
    const double memory = static_cast<double>(spec.memory) /
                          static_cast<double>(simulator.card().scenario().gpu.memory);
    const double part = std::max(rules.size(replica), memory);
    if (other * part < 0.85 * least_size || best.has_whole_cards) {
      least_size = other * part;
      best = {other};
    }
    // A part that is already small leaves little to gain.
    if (part < 0.25) break;
  }
  return least_size > count ? Replication{count, true} : best;
}

}  // namespace infill
