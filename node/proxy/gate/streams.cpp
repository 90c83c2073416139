#include "node/proxy/gate/streams.hpp"

#include <unistd.h>

#include <algorithm>

namespace infill::proxy {
namespace {

// The streams that this thread used last, by the hash of their keys.
thread_local std::array<Stream*, 8> recent_streams;

std::uint64_t stream_key(CUstream handle) noexcept {
  if (handle == CU_STREAM_LEGACY) return key_of(current_context()) + 1;
  // The address of a thread's own variable tells it from the other threads.
  if (handle == CU_STREAM_PER_THREAD)
    return mix(key_of(current_context()), key_of(&recent_streams)) | 1U;
  return key_of(handle);
}

bool is_empty(Stream& stream) noexcept {
  const std::int64_t launches = stream.launches;
  if (launches == stream.drained_launches) return true;
  const InContext scope(stream.context);
  if (stream.handle != CU_STREAM_PER_THREAD) {
    if (driver::query_stream(stream.handle) == CUDA_ERROR_NOT_READY) return false;
  } else if (stream.tail != nullptr) {
    if (driver::query_event(stream.tail) == CUDA_ERROR_NOT_READY) return false;
  } else if (stream.markers != nullptr && !stream.markers->empty()) {
    return false;
  }
  stream.drained_launches = launches;
  return true;
}

void release(Stream& stream, bool has_context) noexcept {
  stream.key = 0;
  if (stream.tail != nullptr && has_context) driver::destroy_event(stream.tail);
  stream.tail = nullptr;
  if (stream.markers != nullptr) stream.markers->clear(has_context);
}

}  // namespace

Stream* Streams::find(CUstream handle) noexcept {
  const std::uint64_t key = stream_key(handle);
  Stream*& recent = recent_streams[mix(0, key) >> 61U];
  if (recent != nullptr && recent->key == key) return recent;
  for (Stream& stream : used()) {
    if (stream.key == key) return recent = &stream;
  }
  const Lock lock(mutex);
  return recent = add(key, handle);
}

Stream* Streams::add(std::uint64_t key, CUstream handle) noexcept {
  const auto first_that = [&](auto condition) {
    const auto found = std::ranges::find_if(used(), condition);
    return found != used().end() ? &*found : nullptr;
  };
  if (Stream* const known = first_that([&](const Stream& one) { return one.key == key; }))
    return known;
  CUcontext context = current_context();
  CUdevice device = 0;
  if (context == nullptr || driver::current_device(&device) != CUDA_SUCCESS) return nullptr;
  Stream* stream = first_that([](const Stream& one) { return one.key == 0; });
  if (stream == nullptr && count_ < streams_.size()) stream = &streams_[count_++];
  if (stream == nullptr && may_query()) stream = first_that(is_empty);
  if (stream == nullptr) return nullptr;
  release(*stream, true);
  stream->device = device;
  stream->handle = handle;
  stream->context = context;
  if (driver::stream_context(handle, &stream->owner) != CUDA_SUCCESS) stream->owner = context;
  stream->drained_launches = stream->launches;
  stream->key = key;
  return stream;
}

bool Streams::is_drained(CUdevice device) noexcept {
  return !may_query() || std::ranges::all_of(used(), [&](Stream& stream) {
    return stream.key == 0 || stream.device != device || is_empty(stream);
  });
}

void Streams::begin_capture(CUstream handle) noexcept {
  const Lock lock(mutex);
  captured_.put(stream_key(handle), current_context());
  captures_ = captured_.size();
}

void Streams::review_capture(CUstream handle) noexcept {
  const Lock lock(mutex);
  if (!is_captured(handle)) end_capture(stream_key(handle));
}

void Streams::end_capture(std::uint64_t key) noexcept {
  captured_.erase(key);
  captures_ = captured_.size();
}

void Streams::forget(CUstream handle) noexcept {
  const Lock lock(mutex);
  end_capture(key_of(handle));
  for (Stream& stream : used()) {
    if (stream.key != 0 && stream.key == key_of(handle)) release(stream, true);
  }
}

void Streams::pause() noexcept {
  const Lock lock(mutex);
  ++pauses_;
}

void Streams::resume(CUcontext destroyed) noexcept {
  const Lock lock(mutex);
  --pauses_;
  if (destroyed == nullptr) return;
  captured_.erase_if([&](std::uint64_t /*key*/, CUcontext its) { return its == destroyed; });
  captures_ = captured_.size();
  for (Stream& stream : used()) {
    if (stream.key != 0 && (stream.context == destroyed || stream.owner == destroyed))
      release(stream, false);
  }
}

void Streams::stop() noexcept {
  ++pauses_;
  // A query may be under way. The wait is limited, since a signal handler may have called `exit`
  // on a thread that holds the mutex.
  for (int attempt = 0; attempt < 200; ++attempt, ::usleep(500)) {
    if (mutex.try_lock()) return mutex.unlock();
  }
}

}  // namespace infill::proxy
