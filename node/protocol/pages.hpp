#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include <infill/units.hpp>

// The shared memory between the daemon and its clients. A client is one process on one GPU. Each
// page has one writer, and is sealed so that no one else can map it for writing. There are no
// shared locks, so a process can die or stop at any point. Times are those of CLOCK_MONOTONIC.

namespace infill::node {

/// A client with a target shows its `Flag` to the batch clients of its GPU.
struct Flag {
  /// The client is busy until this time, which it keeps moving forward.
  std::atomic<Duration> busy_until;
  std::atomic<Duration> room;  ///< How much batch work may be in flight.
  /// The number of busy spells that have ended. Batch clients sleep on this as a futex.
  std::atomic<std::uint32_t> endings;
};

/// A client writes its own `Slot`, and the daemon reads it.
struct Slot {
  Flag flag;

  /// The kernels, graphs and large copies so far. It has its own cache line, away from the flag.
  alignas(64) std::atomic<std::int64_t> launches;
  /// For batch work, the estimated GPU time. With a target, the time in bursts.
  std::atomic<Duration> worked;
  std::atomic<Duration> wanting;  ///< See `gate::Totals`.
  std::atomic<Duration> yielded;
  std::atomic<Duration> held;
  std::atomic<Duration> longest_launch;

  std::atomic<Bytes> used;   ///< What the client has allocated.
  std::atomic<Bytes> asked;  ///< What it wants `used` to become, or 0 once it has the answer.
  std::atomic<std::uint32_t> question;  ///< This grows with each new `asked`.
  std::atomic<std::int64_t> refusals;

  std::atomic<std::uint64_t> bursts;
  std::atomic<std::int64_t> late_bursts;
  /// The lengths of the latest bursts. Burst n is at index n modulo the size.
  std::array<std::atomic<float>, 1024> burst_us;
};

/// The most clients with a target that one GPU's batch work can give way to.
inline constexpr std::size_t most_flags = 256;

/// The daemon writes each client's `Orders`. A client without a daemon reads zeros, which ask
/// nothing of it.
struct Orders {
  std::atomic<bool> has_daemon;
  std::atomic<bool> is_exempt;  ///< Whether the client must never be held.
  std::atomic<bool> has_batch_rivals;
  std::atomic<double> part;  ///< See `gate::Allowance`. A pace of 0 means no limit.
  std::atomic<double> pace;
  std::atomic<Duration>
      allowance_until;  ///< `part` and `pace` lapse then, in case the daemon is stopped.

  std::atomic<Bytes> ceiling;       ///< How far the ledger would let `Slot::used` grow now.
  std::atomic<Bytes> overhead;      ///< What NVML shows beyond `Slot::used`, such as the context.
  std::atomic<Bytes> guaranteed;    ///< What the tenant is guaranteed on this GPU.
  std::atomic<bool> guards_others;  ///< Whether another tenant has yet to use its guarantee.
  std::atomic<bool> is_granted;     ///< The answer to the question that `answered` names.
  std::atomic<std::uint32_t> answered;  ///< The client sleeps on this as a futex.

  std::atomic<std::uint32_t> flag_count;
  /// The id of the client whose flag belongs at each position, or 0 if there is none.
  std::array<std::atomic<std::uint32_t>, most_flags> flag_ids;
};

static_assert(std::atomic<Duration>::is_always_lock_free &&
              std::atomic<double>::is_always_lock_free);

}  // namespace infill::node
