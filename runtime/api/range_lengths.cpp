#include "runtime/api/range_lengths.hpp"

namespace infill {

void update_range_lengths(SchedulerCore& core) {
  // Without the mutex, a call that read the targets earlier could write its lengths later.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  const std::vector<SchedulerCore::Record> tenants = core.all_tenants();
  std::vector<std::optional<Duration>> targets;
  std::optional<Duration> tightest;
  for (const SchedulerCore::Record& tenant : tenants) {
    const std::optional<Duration>& target = targets.emplace_back(core.stats(*tenant).target);
    if (target) tightest = std::min(*target, tightest.value_or(Duration::max()));
  }
  for (std::size_t i = 0; i < tenants.size(); ++i)
    tenants[i]->catalog->set_range_length(range_length(targets[i], tightest, core.piece_length()));
}

}  // namespace infill
