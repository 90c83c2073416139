#pragma once

#include <infill/units.hpp>

// The numbers of the gate between processes, and the words that it uses:
//
//   spell   a stretch of time in which a program with a target is busy, and batch work is held
//   room    the most batch work, by its estimated time, that may be launched and unfinished
//   piece   some launches on one stream, with an event behind them that shows when they have ended
//   pace    the most GPU time that a batch process may launch in each second, as a part of a second

namespace infill::gate {

using namespace std::chrono_literals;

/// Batch work stays held for this long after a program with a target has drained. An eager model
/// drains between most of its kernels, so a shorter time lets batch work into the middle of a
/// request. A longer one costs batch work that much after every request.
inline constexpr Duration linger = 500us;

/// A program with a target checks whether it has drained after a 16th of the time for which it has
/// been busy, but within these bounds. Checking sooner costs CPU time, and later holds batch work
/// for longer.
inline constexpr int looks_per_spell = 16;
inline constexpr Duration soonest_look = 50us;
inline constexpr Duration latest_look = 1ms;

/// A program's claim to be busy lapses after this long unless it is renewed. This is the longest
/// that a stopped program can hold the others.
inline constexpr Duration lease = 40ms;

/// A target less its program's longest recent spell is its spare time. The room is that divided by
/// this number, within these bounds. With less room, batch work stalls between launches.
inline constexpr int rooms_per_spare_time = 4;
inline constexpr Duration least_room = 300us;
inline constexpr Duration most_room = 10ms;
/// The room of a batch process that has only other batch work beside it. Without a bound, it could
/// queue seconds of work before its share was next reviewed.
inline constexpr Duration room_among_batch = 20ms;
/// Each busy spell multiplies the longest one so far by this, so that a slow start is forgotten.
inline constexpr double spell_memory = 0.99;

/// Once batch work has been held for this long without a break, it gets `trickle` of the GPU's
/// time. A server that never pauses, or that hangs, then slows it but does not freeze it.
inline constexpr Duration longest_hold = 250ms;
inline constexpr double trickle = 0.05;

/// A process that launches less than its pace allows may make up for this much of the past.
inline constexpr Duration pace_window = 50ms;
/// A process that has outrun its pace waits until it may launch this much again. Smaller turns
/// would make the GPU switch between processes more often.
inline constexpr Duration turn = 2ms;
/// The shares are reviewed this often while several batch processes are at work.
inline constexpr Duration review_interval = 25ms;

/// The time that is assumed for a kernel until it has been timed.
inline constexpr Duration unknown_time = least_room / 2;
/// A kernel is timed at its first launches, and then again after so many launches or so much work.
inline constexpr int first_timings = 3;
inline constexpr int launches_between_timings = 64;
inline constexpr Duration work_between_timings = 20ms;

}  // namespace infill::gate
