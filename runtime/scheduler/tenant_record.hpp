#pragma once

#include <condition_variable>
#include <memory>
#include <string>

#include <infill/metrics.hpp>
#include <infill/tenant_options.hpp>

#include "runtime/cuda/work_catalog.hpp"
#include "runtime/memory/heap.hpp"
#include "runtime/scheduler/capture_stream.hpp"
#include "runtime/threads/worker.hpp"

namespace infill {

/// What a scheduler and the handles of one of its tenants share.
struct TenantRecord {
  // Set as it joins. What is not constant has a lock of its own.
  std::shared_ptr<const std::string> name;
  std::string label;  ///< To begin a message with.
  TenantId id = 0;
  TenantConfig config;
  std::size_t queue = 0;
  WhenFull when_full = WhenFull::block;
  std::unique_ptr<WorkCatalog> catalog;
  std::shared_ptr<TenantHeap> heap;
  std::weak_ptr<const GreenContext> green;
  double escaped_share = 0;  ///< Of its kernel time, by its profile.
  CaptureStream capture_stream;
  Worker worker;  ///< From its first closure or graph on.

  std::mutex profile_mutex;
  std::optional<Profile> warm_up_profile;  ///< What CUPTI saw of its latest warm-up.

  // Under the scheduler's lock.
  std::size_t unfinished = 0;
  std::condition_variable has_room;
  TenantStats stats;
  Duration unclaimed_time{};               ///< `CudaWork::time_alone` keeps this between requests.
  std::shared_ptr<TicketState> departure;  ///< Set once it is leaving.
  bool is_gone = false;                    ///< Then its id may be another's.
};

}  // namespace infill
