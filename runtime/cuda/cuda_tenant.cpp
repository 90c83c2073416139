#include "runtime/cuda/cuda_tenant.hpp"

#include "runtime/cuda/context.hpp"

namespace infill {

void CudaTenant::bind(int cuda_priority, CUstream shared) {
  OwnedStream whole = shared == nullptr ? make_stream(cuda_priority) : OwnedStream();
  OwnedStream narrow = green_ ? green_->make_stream(cuda_priority) : OwnedStream();
  whole_.stream = shared == nullptr ? whole.get() : shared;
  whole_.own = std::move(whole);
  narrow_.stream = narrow.get();
  narrow_.own = std::move(narrow);
}

// A cluster needs its SMs in one GPC, so only the driver knows how many a lane holds.
bool CudaTenant::fits_lane(const Segment& segment) const {
  const auto& work = static_cast<const CudaWork&>(*segment.work);
  if (work.kernels.empty()) return true;
  for (std::size_t i = segment.first; i < segment.first + segment.count; ++i) {
    const int cluster_blocks = work.estimates[i]->cluster_blocks;
    if (cluster_blocks == 1) continue;
    const KernelLaunch& kernel = work.kernels[i];
    const std::int64_t clusters = kernel.geometry().grid.count() / cluster_blocks;
    const bool was_resident = clusters <= max_clusters(kernel, whole_.stream).value_or(clusters);
    if (max_clusters(kernel, narrow_.stream).value_or(0) < (was_resident ? clusters : 1)) {
      return false;
    }
  }
  return true;
}

std::exception_ptr CudaTenant::launch(const Segment& segment) {
  const auto& work = static_cast<const CudaWork&>(*segment.work);
  const bool changes_lane = !flights_.empty() && flights_.back().narrow != segment.narrow;
  CUevent earlier = changes_lane ? flights_.back().end.get() : nullptr;
  Flight& flight = flights_.push_back({.narrow = segment.narrow});
  Channel& lane = channel(segment.narrow);
  try {
    if (lane.spare_events.empty()) {
      lane.spare_events.push_back(segment.narrow ? green_->make_event() : make_event());
    }
    flight.end = std::move(lane.spare_events.back());
    lane.spare_events.pop_back();
    if (changes_lane) INFILL_CU(cuStreamWaitEvent, lane.stream, earlier, CU_EVENT_WAIT_DEFAULT);
  } catch (...) {
    flight.error = std::current_exception();
  }

  if (work.is_closure) {
    closure_flight_ = &flight;
    if (flight.error) return flight.error;
    issuing_.store(true, std::memory_order_relaxed);
    worker_.post([this, &work] { run_closure(work); });
    return nullptr;
  }
  const int sms = segment.narrow ? green_->sms() : gpu_.sms;
  if (!flight.error) issue_and_mark(flight, [&] { work.launch(segment, lane.stream, sms, gpu_); });
  return flight.error;
}

// The end is marked even after a failure, because part of the segment may be on the stream.
template <class Issue>
void CudaTenant::issue_and_mark(Flight& flight, Issue issue) noexcept {
  try {
    issue();
  } catch (...) {
    flight.error = std::current_exception();
  }
  const CUresult result = driver().cuEventRecord(flight.end.get(), channel(flight.narrow).stream);
  flight.marked = result == CUDA_SUCCESS;
  if (!flight.marked && !flight.error) {
    flight.error = std::make_exception_ptr(cuda_error(result, "cuEventRecord"));
  }
}

void CudaTenant::run_closure(const CudaWork& work) {
  Flight& flight = *closure_flight_;
  try {
    const ContextScope scope(primary_);
    const TicketState::Running running(*work.ticket);
    issue_and_mark(flight, [&] { work.closure(channel(flight.narrow).stream); });
  } catch (...) {
    flight.error = std::current_exception();
  }
  issuing_.store(false, std::memory_order_release);
}

bool CudaTenant::has_ended(Flight& flight) {
  const CUresult result = flight.marked ? driver().cuEventQuery(flight.end.get())
                                        : driver().cuStreamQuery(channel(flight.narrow).stream);
  if (result == CUDA_SUCCESS) return true;
  if (result == CUDA_ERROR_NOT_READY) {
    flight.failed_queries = 0;
    return false;
  }
  // Unless the context is dead, the work may still be using its buffers: ask again.
  constexpr int max_failed_queries = 8;
  if (!is_sticky(result) && ++flight.failed_queries < max_failed_queries) return false;
  if (!flight.error) {
    flight.error = std::make_exception_ptr(
        cuda_error(result, flight.marked ? "cuEventQuery" : "cuStreamQuery"));
  }
  return true;
}

void CudaTenant::poll(TenantId id, std::vector<DeviceEvent>& events) {
  if (closure_flight_ != nullptr && !issuing_.load(std::memory_order_acquire)) {
    events.push_back({DeviceEvent::Kind::issued, id, closure_flight_->error});
    closure_flight_ = nullptr;
  }
  while (!flights_.empty() && &flights_.front() != closure_flight_ && has_ended(flights_.front())) {
    Flight flight = flights_.pop_front();
    events.push_back({DeviceEvent::Kind::finished, id, std::move(flight.error)});
    if (flight.end.get() != nullptr) {
      channel(flight.narrow).spare_events.push_back(std::move(flight.end));
    }
  }
}

}  // namespace infill
