#include "node/proxy/gate/batch_side.hpp"

#include <sched.h>

#include <cstring>
#include <new>

namespace infill::proxy {
namespace {

using namespace std::chrono_literals;
using Wait = gate::BatchGate::Wait;

// A held thread looks at its surroundings at least this often.
constexpr Duration longest_sleep = 5ms;
// A thread that waits for its own work spins from this long before the expected end until this long
// after it, since a sleep would end too late.
constexpr Duration spin_time = 120us;
// The proxy's own thread rests once the process has been idle for this long.
constexpr Duration watch_time = 200ms;
// A first launch that takes the host longer than this has loaded its kernel, which spoils a timing.
constexpr Duration loading_time = 500us;
// The longest launch is forgotten after this long, as those of a start-up should be.
constexpr Duration longest_launch_life = 30s;
// All estimates are dropped beyond this many, for a program whose grids never repeat.
constexpr std::size_t most_kinds = 1U << 16U;

// Returns how long to wait for pieces that should take `time`. They may need a launch that is yet
// to come, as a kernel does that polls for another's result, so the wait cannot be endless.
Duration patience_for(Duration time) { return 20ms + (4 * time); }

// Returns whether the kernel is NCCL's. It waits for other GPUs, which holding it would stall too.
bool is_collective(CUfunction function) noexcept {
  const char* name = nullptr;
  // A launch takes either kind of handle.
  if (driver::function_name(&name, function) != CUDA_SUCCESS &&
      driver::kernel_name(&name, reinterpret_cast<CUkernel>(function)) != CUDA_SUCCESS)
    return false;
  return name != nullptr && std::strstr(name, "nccl") != nullptr;
}

template <class Sleep>
void unlocked(Mutex& mutex, Sleep sleep) {
  mutex.unlock();
  sleep();
  mutex.lock();
}

}  // namespace

CUresult BatchSide::launch(const Call& call, const Work& work, Stream& stream) noexcept {
  const Lock lock(streams_.mutex);
  const Passage passage = pass(work, stream);
  ++in_calls_;
  CUresult result = CUDA_SUCCESS;
  unlocked(streams_.mutex, [&] { result = call(); });
  --in_calls_;
  ++stream.launches;
  follow(passage, stream, result == CUDA_SUCCESS);
  return result;
}

BatchSide::Kind* BatchSide::kind_of(const Work& work) noexcept {
  if (Kind* const known = kinds_.find(work.kind)) return known;
  if (kinds_.size() >= most_kinds) kinds_.erase_if([](auto&&...) { return true; });
  return kinds_.put(work.kind,
                    {{}, work.function != nullptr && is_collective(work.function), work.is_copy});
}

BatchSide::Passage BatchSide::pass(const Work& work, Stream& stream) noexcept {
  if (!std::exchange(is_watching_, true)) {
    meter_.resume(active_at_ = node::now());
    link_.wake();
  }
  if (const Kind* const kind = kind_of(work); kind == nullptr || kind->is_collective) return {};
  Passage passage{.at = active_at_ = await_turn()};
  if (stream.markers == nullptr) {
    if (void* const memory = std::malloc(sizeof(Markers))) stream.markers = new (memory) Markers;
  }
  Kind* const kind = kind_of(work);  // Another thread may have moved it during the wait.
  if (kind == nullptr || stream.markers == nullptr || !streams_.may_query()) return {};
  passage.time = kind->estimate.time();
  passage.is_first = work.function != nullptr && !kind->estimate.has_timing();
  if (kind->estimate.wants_timing())
    passage.timed = stream.markers->begin_timing(work.kind, stream.handle, stream.owner);
  kind->estimate.launch(passage.timed != nullptr);
  gate_.charge(passage.time);
  return passage;
}

void BatchSide::follow(const Passage& passage, Stream& stream, bool has_launched) noexcept {
  if (has_launched) link_.slot().launches.fetch_add(1, std::memory_order_relaxed);
  if (passage.time == Duration{} || stream.key == 0) return;
  if (has_launched) {
    meter_.launch(passage.time);
    stream.markers->unmarked += passage.time;
  }
  if (!streams_.may_query()) {
    if (passage.timed != nullptr) passage.timed->is_open = false;
    return;
  }
  if (passage.timed == nullptr && !gate_.makes_piece(stream.markers->unmarked)) return;
  const Duration now = node::now();
  if (passage.timed != nullptr &&
      (!has_launched || (passage.is_first && now - passage.at > loading_time)))
    passage.timed->timed_kind = 0;
  stream.markers->end_piece(passage.timed, now, stream.handle, stream.owner);
}

// `busy` is set to the flag of one program that is busy, if any is.
gate::Surroundings BatchSide::surroundings(Duration now, const node::Flag*& busy) const noexcept {
  const node::Orders& orders = link_.orders();
  gate::Surroundings around;
  if (orders.is_exempt || !streams_.may_query()) return around;
  link_.for_each_flag([&](const node::Flag& flag) {
    around.leave_room(std::clamp(flag.room.load(), gate::least_room, gate::most_room));
    if (flag.busy_until.load() > now) busy = &flag;
  });
  around.is_target_busy = busy != nullptr;
  if (orders.has_batch_rivals) around.leave_room(gate::room_among_batch);
  const double part = orders.part;
  const double pace = orders.pace;
  if (now < orders.allowance_until.load() && part > 0)
    around.allowance = {part, pace > 0 ? std::optional(pace) : std::nullopt};
  return around;
}

// Returns the time at which the launch may go.
Duration BatchSide::await_turn() noexcept {
  for (Duration now = node::now(), waiting_since = now; true; now = node::now()) {
    const node::Flag* busy = nullptr;
    const gate::Surroundings around = surroundings(now, busy);
    const auto [wait, until] = gate_.ask(now, around, around.room ? in_flight() : Duration{});
    if (wait == Wait::none) return now;
    if (wait == Wait::for_own_work) {
      await_own_work(now, waiting_since);
      continue;
    }
    unlocked(streams_.mutex, [&, time = std::min(until - now, longest_sleep)] {
      if (busy == nullptr) return static_cast<void>(node::await_input(-1, -1, time));
      // The count is read before the flag, so that an end between the two is not slept through.
      const std::uint32_t endings = busy->endings;
      if (busy->busy_until.load() > now) node::sleep_on(busy->endings, endings, time);
    });
    waiting_since = node::now();
  }
}

void BatchSide::await_own_work(Duration now, Duration waiting_since) noexcept {
  if (reap(now)) return;
  const bool gives_up = now - std::max(waiting_since, reaped_at_) > patience_for(in_flight());
  Duration expected = Duration::max();
  streams_.for_each(device_, [&](Stream& stream) {
    if (stream.markers == nullptr || stream.markers->in_flight() == Duration{}) return;
    const Markers::Marker& oldest = stream.markers->oldest();
    expected = std::min(expected, std::max(oldest.recorded_at, reaped_at_) + oldest.work);
    if (gives_up) stream.markers->write_off();
  });
  if (gives_up) return;
  // The estimate may be wrong either way, so the thread polls the more often the nearer it is to
  // the expected end, whether before or after.
  const Duration distance = std::chrono::abs(expected - now);
  unlocked(streams_.mutex, [&] {
    if (distance <= spin_time) return static_cast<void>(::sched_yield());
    node::await_input(-1, -1, std::min<Duration>((distance - spin_time) / 2, 1ms));
  });
}

void BatchSide::learn(std::uint64_t timed_kind, Duration timing, Duration now) noexcept {
  Kind* const kind = kinds_.find(timed_kind);
  if (kind == nullptr) return;
  const Duration correction = kind->estimate.learn(timing);
  gate_.charge(correction);
  meter_.launch(correction);
  // A first timing may include another process's slice, or the upload of a graph.
  if (kind->is_copy || !kind->estimate.is_settled()) return;
  std::atomic<Duration>& longest = link_.slot().longest_launch;
  if (kind->estimate.time() < longest.load() && now < longest_at_ + longest_launch_life) return;
  longest = kind->estimate.time();
  longest_at_ = now;
}

// Drops the pieces that have ended, and returns whether there were any.
bool BatchSide::reap(Duration now) noexcept {
  bool has_reaped = false;
  streams_.for_each(device_, [&](Stream& stream) {
    if (stream.markers == nullptr || stream.markers->empty() || !streams_.may_query()) return;
    const InContext scope(stream.context);
    has_reaped |= stream.markers->reap(
        [&](std::uint64_t kind, Duration timing) { learn(kind, timing, now); });
  });
  if (has_reaped) reaped_at_ = now;
  return has_reaped;
}

Duration BatchSide::in_flight() noexcept {
  Duration sum{};
  streams_.for_each(device_, [&](const Stream& stream) {
    if (stream.markers != nullptr) sum += stream.markers->in_flight();
  });
  return sum;
}

Duration BatchSide::watch() noexcept {
  const Lock lock(streams_.mutex);
  if (!is_watching_) return Duration::max();
  // The daemon reviews the shares only while it knows of batch processes at work.
  if (link_.slot().launches > 0 && !std::exchange(is_announced_, true)) link_.nudge();
  const Duration now = node::now();
  reap(now);
  const bool is_drained = in_calls_ == 0 && streams_.is_drained(device_);
  meter_.sample(now, is_drained, gate_.is_held(), gate_.yielded());
  node::Slot& slot = link_.slot();
  slot.worked = meter_.totals().worked;
  slot.wanting = meter_.totals().wanting;
  slot.yielded = gate_.yielded();
  slot.held = gate_.held();
  if (!is_drained || gate_.is_held()) active_at_ = now;
  if (now - active_at_ >= watch_time) is_watching_ = is_announced_ = false;
  return now + gate::WorkMeter::interval;
}

}  // namespace infill::proxy
