#include "node/proxy/gate/markers.hpp"

#include <utility>

namespace infill::proxy {

bool record(CUevent& event, unsigned flags, CUstream stream, CUcontext owner) noexcept {
  if (event == nullptr) {
    const InContext scope(owner);
    if (driver::create_event(&event, flags) != CUDA_SUCCESS) event = nullptr;
  }
  return event != nullptr && driver::record_event(event, stream) == CUDA_SUCCESS;
}

Markers::Marker* Markers::begin_timing(std::uint64_t kind, CUstream stream,
                                       CUcontext owner) noexcept {
  // A quarter of the ring is kept for untimed pieces. Without them, work in flight goes uncounted.
  if (cannot_time_ || last_ - first_ >= ring_.size() * 3 / 4) return nullptr;
  cannot_time_ = !record(ring_[last_ % ring_.size()].start, CU_EVENT_DEFAULT, stream, owner);
  if (cannot_time_) return nullptr;
  Marker& marker = push();
  marker.timed_kind = kind;
  marker.is_open = true;
  return &marker;
}

void Markers::end_piece(Marker* timed, Duration now, CUstream stream, CUcontext owner) noexcept {
  if (timed == nullptr && last_ - first_ == ring_.size()) return;
  Marker& marker = timed != nullptr ? *timed : push();
  CUevent& event = timed != nullptr ? marker.end : marker.plain;
  if (record(event, timed != nullptr ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING, stream, owner))
    marker.awaited = event;
  marker.is_open = false;
  marker.recorded_at = now;
  marker.work = std::exchange(unmarked, {});
  in_flight_ += marker.work;
}

void Markers::write_off() noexcept {
  for (Marker& marker : ring_) marker.work = {};
  in_flight_ = {};
}

void Markers::clear(bool has_context) noexcept {
  for (const Marker& marker : ring_) {
    for (CUevent event : {marker.start, marker.end, marker.plain}) {
      if (event != nullptr && has_context) driver::destroy_event(event);
    }
  }
  *this = {};
}

// After an error nothing more will run, so an error counts as an end.
bool Markers::has_ended(const Marker& marker) noexcept {
  return !marker.is_open &&
         (marker.awaited == nullptr || driver::query_event(marker.awaited) != CUDA_ERROR_NOT_READY);
}

Markers::Marker& Markers::push() noexcept {
  Marker& marker = ring_[last_++ % ring_.size()];
  marker = {.start = marker.start, .end = marker.end, .plain = marker.plain};
  return marker;
}

}  // namespace infill::proxy
