#pragma once

#include <memory>
#include <vector>

// A list of the schedulers of this process that have had tenants. A warm-up consults it, because
// starting CUPTI affects every scheduler, whatever its GPU.

namespace infill {

class SchedulerCore;

/// Adds the scheduler to the list, unless it is listed already.
void list_scheduler(std::weak_ptr<SchedulerCore> scheduler);

/// Returns the listed schedulers that still exist.
[[nodiscard]] std::vector<std::shared_ptr<SchedulerCore>> listed_schedulers();

}  // namespace infill
