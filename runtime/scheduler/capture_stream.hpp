#pragma once

#include <memory>
#include <mutex>

#include "runtime/cuda/handles.hpp"
#include "runtime/memory/heap.hpp"

namespace infill {

/// A tenant's stream for captures, on which none of its requests runs. It is made on first use. Its
/// members want the context current.
class CaptureStream {
 public:
  /// Calls `action` with the stream, one thread at a time.
  /// @throws ClosedError, CudaError
  template <class Action>
  auto use(Action action) {
    const std::scoped_lock lock(mutex_);
    return action(share()->get());
  }

  /// Returns a share in the stream, which then outlasts `close`. Libraries keep memory for the
  /// stream that a graph was captured on, and look the stream up when the graph is destroyed. The
  /// last share must be dropped with the context current.
  /// @throws ClosedError, CudaError
  [[nodiscard]] std::shared_ptr<const OwnedStream> share() {
    const std::scoped_lock lock(mutex_);
    if (is_closed_) throw ClosedError("the tenant has left");
    if (!stream_) stream_ = std::make_shared<const OwnedStream>(make_stream());
    return stream_;
  }

  /// Returns the stream for a caller's own use. It then lasts as long as this object, since that
  /// caller may be in the middle of a capture when the tenant leaves.
  /// @throws ClosedError, CudaError
  [[nodiscard]] CUstream lend(std::shared_ptr<const TenantHeap> heap) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const OwnedStream> stream = share();
    if (!loan_) {
      loan_ = {this, [stream, heap = std::move(heap)](const void* /*self*/) mutable {
                 const ContextScope scope(heap->context(), std::nothrow);
                 driver().cuStreamSynchronize(stream->get());
                 stream.reset();
               }};
    }
    return stream->get();
  }

  void close() noexcept {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    if (stream_ && !loan_) driver().cuStreamSynchronize(stream_->get());
    stream_.reset();
  }

 private:
  std::recursive_mutex mutex_;  // A closure under capture may ask for the stream.
  std::shared_ptr<const OwnedStream> stream_;
  std::shared_ptr<const void> loan_;
  bool is_closed_ = false;
};

}  // namespace infill
