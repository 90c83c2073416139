#include "runtime/scheduler/all_schedulers.hpp"

#include <mutex>
#include <set>

namespace infill {
namespace {

struct SchedulerList {
  std::mutex mutex;
  std::set<std::weak_ptr<SchedulerCore>, std::owner_less<>> entries;
};

// The list is never destroyed, since threads may still add tenants while the process exits.
SchedulerList& scheduler_list() {
  static auto* const instance = new SchedulerList;
  return *instance;
}

}  // namespace

void list_scheduler(std::weak_ptr<SchedulerCore> scheduler) {
  SchedulerList& list = scheduler_list();
  const std::scoped_lock lock(list.mutex);
  std::erase_if(list.entries, [](const auto& entry) { return entry.expired(); });
  list.entries.insert(std::move(scheduler));
}

std::vector<std::shared_ptr<SchedulerCore>> listed_schedulers() {
  std::vector<std::shared_ptr<SchedulerCore>> alive;
  SchedulerList& list = scheduler_list();
  const std::scoped_lock lock(list.mutex);
  for (const auto& entry : list.entries) {
    if (auto scheduler = entry.lock()) alive.push_back(std::move(scheduler));
  }
  return alive;
}

}  // namespace infill
