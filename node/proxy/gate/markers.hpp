#pragma once

#include <array>

#include <infill/units.hpp>

#include "node/proxy/driver.hpp"

namespace infill::proxy {

/// Records an event on the stream, and first creates it in `owner` if it is null. Returns whether
/// that worked.
[[nodiscard]] bool record(CUevent& event, unsigned flags, CUstream stream,
                          CUcontext owner) noexcept;

/// `Markers` follows the pieces of batch work on one stream, each by an event behind it. A piece
/// may also have an event before its last launch, which times that launch.
class Markers {
 public:
  struct Marker {
    Duration work{};  ///< The estimated time of the piece.
    Duration recorded_at{};
    std::uint64_t timed_kind = 0;  ///< The `Work::kind` of the launch that is timed, or 0.
    bool is_open = false;          ///< Whether the timed launch is still being made.
    CUevent awaited = nullptr;     ///< Either `end` or `plain`, or null if none could be recorded.
    // These are kept for the next piece. Events with timing cost the GPU more than plain ones.
    CUevent start = nullptr;
    CUevent end = nullptr;
    CUevent plain = nullptr;
  };

  /// The estimated time of the launches since the last piece.
  Duration unmarked{};

  [[nodiscard]] bool empty() const noexcept { return first_ == last_; }
  [[nodiscard]] const Marker& oldest() const noexcept { return ring_[first_ % ring_.size()]; }
  /// Returns the estimated time of the pieces that have not been seen to end.
  [[nodiscard]] Duration in_flight() const noexcept { return in_flight_; }

  /// Starts timing the launch that follows. Returns null if that is not possible now.
  [[nodiscard]] Marker* begin_timing(std::uint64_t kind, CUstream stream, CUcontext owner) noexcept;

  /// Ends a piece. `timed` is what `begin_timing` returned for its last launch, if anything.
  void end_piece(Marker* timed, Duration now, CUstream stream, CUcontext owner) noexcept;

  /// Drops the pieces that have ended, and calls `learn` with the kind and the time of each launch
  /// that was timed. Returns whether there were any.
  template <class Learn>
  bool reap(Learn learn) {
    const std::size_t first = first_;
    for (; !empty() && has_ended(oldest()); ++first_) {
      const Marker& marker = oldest();
      in_flight_ -= marker.work;
      float milliseconds = 0;
      if (marker.timed_kind != 0 && marker.awaited != nullptr &&
          driver::time_between(&milliseconds, marker.start, marker.end) == CUDA_SUCCESS)
        learn(marker.timed_kind, Duration(static_cast<Duration::rep>(milliseconds * 1e6F)));
    }
    return first_ != first;
  }

  /// Stops counting the present pieces as in flight.
  void write_off() noexcept;

  /// Destroys the events, unless they went with their context, and forgets the pieces.
  void clear(bool has_context) noexcept;

 private:
  [[nodiscard]] static bool has_ended(const Marker& marker) noexcept;
  Marker& push() noexcept;

  std::array<Marker, 64> ring_{};
  std::size_t first_ = 0;
  std::size_t last_ = 0;
  Duration in_flight_{};
  bool cannot_time_ = false;
};

}  // namespace infill::proxy
