#pragma once

#include <memory>
#include <vector>

// The schedulers of this process that have had tenants. CUPTI affects them all, whatever their
// GPUs.

namespace infill {

class SchedulerCore;

/// Does nothing if the scheduler is listed already.
void list_scheduler(std::weak_ptr<SchedulerCore> scheduler);

[[nodiscard]] std::vector<std::shared_ptr<SchedulerCore>> listed_schedulers();

}  // namespace infill
