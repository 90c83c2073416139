#include "runtime/cuda/cuda_tenant.hpp"

#include <cstring>
#include <system_error>

#include "runtime/cuda/context.hpp"

namespace infill {
namespace {

void set_priority(CUstream stream, int cuda_priority) {
  CUstreamAttrValue value{};
  value.priority = cuda_priority;
  INFILL_CU(cuStreamSetAttribute, stream, CU_STREAM_ATTRIBUTE_PRIORITY, &value);
  int granted = 0;
  INFILL_CU(cuStreamGetPriority, stream, &granted);
  if (granted != cuda_priority) {
    throw CudaError(CUDA_ERROR_NOT_SUPPORTED, "the driver did not change the priority");
  }
}

void deliver(const CudaWork& work) noexcept {
  if (work.ticket->done()) return;  // The request was abandoned, and its memory may be gone.
  for (const Copy& copy : work.deliveries) std::memcpy(copy.to, copy.from, copy.bytes);
}

}  // namespace

void CudaTenant::bind(int cuda_priority, CUstream shared) {
  const auto share = [](OwnedStream stream) {
    return std::make_shared<const OwnedStream>(std::move(stream));
  };
  auto whole = whole_.own;
  auto narrow = narrow_.own;
  if (!whole_.is_kept) whole = shared == nullptr ? share(make_stream(cuda_priority)) : nullptr;
  if (!narrow_.is_kept && green_) narrow = share(green_->make_stream(cuda_priority));
  try {
    for (const LaneStream* const lane : {&whole_, &narrow_}) {
      if (lane->is_kept) set_priority(lane->stream, cuda_priority);
    }
  } catch (const CudaError& error) {
    warn_(std::string("its stream keeps its old priority: ") + error.what() +
          ". Add all tenants with targets before you ask for the stream");
    throw;
  }
  whole_.stream = whole ? whole->get() : shared;
  whole_.own = std::move(whole);
  narrow_.stream = narrow ? narrow->get() : nullptr;
  narrow_.own = std::move(narrow);
  cuda_priority_ = cuda_priority;
}

CudaTenant::KeptStream CudaTenant::keep_stream(bool narrow) {
  LaneStream& lane = lane_stream(narrow);
  lane.is_kept = lane.own != nullptr;
  // A pair destroys its second member first, and a stream must go before its green context.
  using Owner = std::pair<std::shared_ptr<const GreenContext>, std::shared_ptr<const OwnedStream>>;
  return {lane.stream, std::make_shared<Owner>(narrow ? green_ : nullptr, lane.own)};
}

CudaTenant::NarrowLane CudaTenant::stage_lane(NarrowLane lane) noexcept {
  has_staged_lane_ = true;
  return std::exchange(other_lane_, std::move(lane));
}

void CudaTenant::use_staged_lane() noexcept {
  has_staged_lane_ = false;
  std::swap(green_, other_lane_.green);
  std::swap(narrow_.own, other_lane_.stream);
  std::swap(narrow_.spare_events, other_lane_.events);
  narrow_.stream = narrow_.own ? narrow_.own->get() : nullptr;
  if (!green_ || other_lane_.cuda_priority == cuda_priority_) return;
  try {
    set_priority(narrow_.stream, cuda_priority_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the wrong priority is better than no service.
  }
}

CudaTenant::NarrowLane CudaTenant::take_old_lane() noexcept {
  return has_staged_lane_ ? NarrowLane() : std::exchange(other_lane_, {});
}

bool CudaTenant::fits_lane(const Segment& segment) const {
  const auto& work = static_cast<const CudaWork&>(*segment.work);
  if (work.listed.empty() || is_claimed_) return true;
  for (std::size_t i = segment.first; i < segment.first + segment.count; ++i) {
    const int cluster_blocks = work.estimates[i]->cluster_blocks;
    if (cluster_blocks == 1) continue;
    const auto& kernel = std::get<KernelLaunch>(work.listed[i]);
    if (!clusters_fit_lane(kernel.function(), kernel.geometry(), cluster_blocks, whole_.stream,
                           narrow_.stream))
      return false;
  }
  return true;
}

std::exception_ptr CudaTenant::book(const Segment& segment, std::uint64_t order) {
  const auto& work = static_cast<const CudaWork&>(*segment.work);
  in_flight_.push_back({.segment = segment,
                        .order = order,
                        .must_check_lane = segment.narrow && is_claimed_,
                        .to_deliver = segment.is_last() && work.ends_on_host ? &work : nullptr});
  start_closure_if_next();
  if (whole_.own != nullptr || !can_claim()) return nullptr;
  claim();
  issue();
  settle();
  return in_flight_.back().error;
}

// Nothing is issued behind a failed segment until that has ended, since it may have no event.
bool CudaTenant::can_claim() const noexcept {
  return !is_claimed_ && unissued() > 0 && (issued_ == 0 || !in_flight_[issued_ - 1].error);
}

// Returns the oldest booked segment, with its lane settled and with a spare event if there is one.
CudaTenant::LaunchedSegment& CudaTenant::take_next() {
  LaunchedSegment& next = in_flight_[issued_];
  if (next.must_check_lane) next.segment.narrow = fits_lane(next.segment);
  if (issued_ > 0 && in_flight_[issued_ - 1].segment.narrow != next.segment.narrow)
    next.earlier = in_flight_[issued_ - 1].end.get();
  if (auto& spares = lane_stream(next.segment.narrow).spare_events; !spares.empty()) {
    next.end = std::move(spares.back());
    spares.pop_back();
  }
  return next;
}

// Gives the segment an event if it has none, and makes its stream wait for the other lane.
void CudaTenant::prepare_stream(LaunchedSegment& launched) noexcept {
  const bool narrow = launched.segment.narrow;
  try {
    if (launched.end.get() == nullptr) launched.end = narrow ? green_->make_event() : make_event();
    if (launched.earlier == nullptr) return;
    INFILL_CU(cuStreamWaitEvent, lane_stream(narrow).stream, launched.earlier,
              CU_EVENT_WAIT_DEFAULT);
  } catch (...) {
    launched.error = std::current_exception();
  }
}

void CudaTenant::claim() {
  claimed_ = std::move(take_next());
  is_claimed_ = true;
}

void CudaTenant::issue() noexcept {
  prepare_stream(claimed_);
  if (claimed_.error) return;
  const Segment& segment = claimed_.segment;
  const auto& work = static_cast<const CudaWork&>(*segment.work);
  issue_and_record(claimed_, [&] {
    if (work.ticket->done()) return;  // The request was abandoned, and its memory may be gone.
    work.launch(segment, lane_stream(segment.narrow).stream,
                segment.narrow ? green_->sms() : gpu_.sms, gpu_);
  });
}

void CudaTenant::settle() {
  in_flight_[issued_++] = std::exchange(claimed_, {});
  is_claimed_ = false;
  start_closure_if_next();
}

void CudaTenant::start_closure_if_next() {
  if (!can_claim() || !in_flight_[issued_].segment.work->is_closure) return;
  closure_segment_ = &take_next();
  ++issued_;
  prepare_stream(*closure_segment_);
  if (closure_segment_->error) return;
  issuing_.store(true, std::memory_order_relaxed);
  const auto& work = static_cast<const CudaWork&>(*closure_segment_->segment.work);
  worker_.post([this, &work] { run_closure(work); });
}

// Calls `issue`, and records the segment's end event. The event is recorded even after a failure,
// because part of the segment may be on the stream.
template <class Issue>
void CudaTenant::issue_and_record(LaunchedSegment& launched, Issue issue) noexcept {
  try {
    issue();
  } catch (...) {
    launched.error = std::current_exception();
  }
  const CUresult result =
      driver().cuEventRecord(launched.end.get(), lane_stream(launched.segment.narrow).stream);
  launched.is_recorded = result == CUDA_SUCCESS;
  if (!launched.is_recorded && !launched.error) {
    launched.error = std::make_exception_ptr(cuda_error(result, "cuEventRecord"));
  }
}

void CudaTenant::run_closure(const CudaWork& work) {
  LaunchedSegment& launched = *closure_segment_;
  try {
    const ContextScope scope(heap_.context());
    CUstream stream = lane_stream(launched.segment.narrow).stream;
    const TicketState::Running running(*work.ticket);
    const TenantHeap::InClosure in_closure(heap_, stream, work.ticket->sequence);
    issue_and_record(launched, [&] { check_launches(take_error_, [&] { work.closure(stream); }); });
  } catch (...) {
    launched.error = std::current_exception();
  }
  issuing_.store(false, std::memory_order_release);
}

bool CudaTenant::has_ended(LaunchedSegment& launched) {
  const CUresult result = launched.is_recorded
                              ? driver().cuEventQuery(launched.end.get())
                              : driver().cuStreamQuery(lane_stream(launched.segment.narrow).stream);
  if (result == CUDA_SUCCESS) return true;
  if (result == CUDA_ERROR_NOT_READY) {
    launched.failed_queries = 0;
    return false;
  }
  // Unless the context is dead, the work may still be using its buffers, so query again later.
  constexpr int max_failed_queries = 8;
  if (!is_sticky(result) && ++launched.failed_queries < max_failed_queries) return false;
  if (!launched.error) {
    launched.error = std::make_exception_ptr(
        cuda_error(result, launched.is_recorded ? "cuEventQuery" : "cuStreamQuery"));
  }
  return true;
}

// Copies an ended request's downloads to pageable memory, and returns whether that is done.
bool CudaTenant::has_delivered(LaunchedSegment& launched) {
  // A copy of this size takes a few microseconds, which is less than waking a thread does.
  constexpr std::size_t small = 64 * KiB;
  const CudaWork* const work = std::exchange(launched.to_deliver, nullptr);
  if (work == nullptr || launched.error) return !is_delivering_.load(std::memory_order_acquire);
  std::size_t bytes = 0;
  for (const Copy& copy : work->deliveries) bytes += copy.bytes;
  try {
    if (bytes > small) deliverer_.start("infill-deliver");
  } catch (const std::system_error&) {
    bytes = 0;  // Without a thread, the copy has to be made here.
  }
  if (bytes <= small) {
    deliver(*work);
    return true;
  }
  is_delivering_.store(true, std::memory_order_relaxed);
  deliverer_.post([this, work] {
    deliver(*work);
    is_delivering_.store(false, std::memory_order_release);
  });
  return false;
}

bool CudaTenant::can_poll_oldest() const noexcept {
  if (issued_ == 0 || &in_flight_.front() == closure_segment_) return false;
  // The thread that has a claim may be using the green context, whose calls must not overlap.
  return !is_claimed_ || !in_flight_.front().segment.narrow;
}

void CudaTenant::poll(TenantId id, std::vector<DeviceEvent>& events) {
  if (closure_segment_ != nullptr && !issuing_.load(std::memory_order_acquire)) {
    events.push_back({DeviceEvent::Kind::issued, id, closure_segment_->error});
    closure_segment_ = nullptr;
  }
  while (can_poll_oldest() && has_ended(in_flight_.front()) && has_delivered(in_flight_.front())) {
    LaunchedSegment launched = in_flight_.pop_front();
    --issued_;
    events.push_back({DeviceEvent::Kind::finished, id, launched.error});
    if (launched.end.get() != nullptr) {
      lane_stream(launched.segment.narrow).spare_events.push_back(std::move(launched.end));
    }
    // The booked segments of a request that has failed end without being issued.
    while (launched.error && issued_ == 0 && can_claim() &&
           in_flight_.front().segment.work == launched.segment.work) {
      in_flight_.pop_front();
      events.push_back({DeviceEvent::Kind::finished, id, launched.error});
    }
  }
  start_closure_if_next();
}

}  // namespace infill
