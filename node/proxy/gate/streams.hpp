#pragma once

#include <array>
#include <atomic>
#include <span>

#include "node/proxy/gate/markers.hpp"
#include "node/proxy/mutex.hpp"
#include "node/proxy/table.hpp"

namespace infill::proxy {

/// A `Stream` is one of the program's streams on which it has launched work.
struct Stream {
  /// Tells it from every other, since the default streams have the same handles in every context
  /// and thread. It is 0 while the entry is free.
  std::atomic<std::uint64_t> key;
  std::atomic<CUdevice> device;
  std::atomic<std::int64_t> launches;  ///< The number of launches that have returned.

  // `Streams::mutex` guards the rest.
  CUstream handle;
  CUcontext context;  ///< The context that was current at its first launch.
  CUcontext owner;    ///< The context that it belongs to, which differs for a green one.
  std::int64_t drained_launches;  ///< What `launches` was when it was last seen to be empty.
  /// No other thread can ask about a thread's default stream, so this event follows its launches.
  CUevent tail;
  Markers* markers;  ///< Only batch work has these.
};

/// `Streams` knows the process's streams, and whether it is safe to ask the driver about them.
class Streams {
 public:
  /// The proxy asks the driver about a stream or an event only with this held, and only if
  /// `may_query`. Captures begin and handles are destroyed with it held too, so a query can never
  /// invalidate a capture or use a stale handle.
  Mutex mutex;

  [[nodiscard]] bool may_query() const noexcept { return captures_ == 0 && pauses_ == 0; }

  /// Returns the entry for a stream of this thread's, or null if it cannot be followed. This takes
  /// the mutex only for a new stream.
  [[nodiscard]] Stream* find(CUstream handle) noexcept;

  /// Calls `visit` for each stream of the device. The caller must hold the mutex.
  template <class Visit>
  void for_each(CUdevice device, Visit visit) {
    for (Stream& stream : used()) {
      if (stream.key != 0 && stream.device == device) visit(stream);
    }
  }

  /// Returns whether all the work on the device is known to have ended, or cannot be asked about.
  /// The caller must hold the mutex.
  [[nodiscard]] bool is_drained(CUdevice device) noexcept;

  void begin_capture(CUstream handle) noexcept;
  /// Notes that the stream's capture may have ended. Failed calls leave some captures going on.
  void review_capture(CUstream handle) noexcept;
  void forget(CUstream handle) noexcept;

  /// Stops all queries during a call that may destroy a context. Pass `resume` the context if the
  /// call did so, and null otherwise.
  void pause() noexcept;
  void resume(CUcontext destroyed) noexcept;

  /// Ends all queries, because the driver is about to be torn down.
  void stop() noexcept;

 private:
  [[nodiscard]] std::span<Stream> used() noexcept { return {streams_.data(), count_}; }
  [[nodiscard]] Stream* add(std::uint64_t key, CUstream handle) noexcept;
  void end_capture(std::uint64_t key) noexcept;

  std::array<Stream, 512> streams_{};
  std::atomic<std::size_t> count_ = 0;
  Table<CUcontext> captured_;  // The streams on which captures began, with their contexts.
  std::atomic<std::size_t> captures_ = 0;
  std::atomic<int> pauses_ = 0;
};

}  // namespace infill::proxy
