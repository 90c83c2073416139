#include "node/proxy/gate/target_side.hpp"

#include <tuple>

namespace infill::proxy {

TargetSide::TargetSide(Link& link, Streams& streams, CUdevice device, Duration target) noexcept
    : link_(link), streams_(streams), device_(device), target_(target), spell_(target) {
  if (link.is_usable()) link.slot().flag.room = spell_.room();
}

CUresult TargetSide::launch(const Call& call, CUstream handle, Stream& stream) noexcept {
  ++entered_;
  if (Duration none{}; burst_began_.load() == none)
    burst_began_.compare_exchange_strong(none, node::now());
  const bool begins_spell = !is_flag_up_ && !is_flag_up_.exchange(true);
  if (begins_spell) link_.slot().flag.busy_until = node::now() + gate::lease;

  const CUresult result = call();

  if (handle == CU_STREAM_PER_THREAD) {
    const Lock lock(streams_.mutex);
    if (streams_.may_query())
      std::ignore = record(stream.tail, CU_EVENT_DISABLE_TIMING, handle, stream.owner);
  }
  ++stream.launches;
  ++returned_;
  if (result == CUDA_SUCCESS) link_.slot().launches.fetch_add(1, std::memory_order_relaxed);
  // Waking a thread takes microseconds, so it comes once the GPU has something to do.
  if (begins_spell) link_.wake();
  return result;
}

void TargetSide::note_wait() noexcept {
  if (burst_began_.load() == Duration{}) return;
  const Lock lock(streams_.mutex);
  if (is_drained()) end_burst(node::now());
}

Duration TargetSide::watch() noexcept {
  if (!is_flag_up_) return Duration::max();
  node::Flag& flag = link_.slot().flag;
  const Lock lock(streams_.mutex);
  const Duration now = node::now();
  if (!std::exchange(is_watching_, true)) spell_.begin(now);
  // The daemon works out the tenant's share from its first launch on.
  if (link_.slot().launches > 0 && !std::exchange(has_launched_, true)) link_.nudge();
  const std::int64_t launches = entered_;
  const bool is_over = spell_.look(now, launches, [&] { return is_drained(); });
  const Duration busy_until = spell_.drained_at().value_or(now);
  count_burst_until(busy_until);
  if (!is_over) {
    flag.busy_until = now + gate::lease;
    return spell_.next_look(now);
  }
  if (burst_began_.load() <= busy_until) end_burst(busy_until);
  is_watching_ = false;
  flag.room = spell_.room();
  flag.busy_until = Duration{};
  is_flag_up_ = false;
  // A launch that came during this look saw the flag still up, and did not raise it.
  if (entered_ != launches) {
    is_flag_up_ = true;
    flag.busy_until = now + gate::lease;
    return now;
  }
  ++flag.endings;
  node::wake_sleepers(flag.endings);
  return Duration::max();
}

bool TargetSide::is_drained() noexcept {
  return returned_ == entered_ && streams_.is_drained(device_);
}

void TargetSide::count_burst_until(Duration time) noexcept {
  const Duration began = burst_began_;
  const Duration from = std::max(began, counted_until_);
  if (began == Duration{} || time <= from) return;
  link_.slot().worked = link_.slot().worked.load() + (time - from);
  counted_until_ = time;
}

void TargetSide::end_burst(Duration time) noexcept {
  count_burst_until(time);
  const Duration began = burst_began_.exchange({});
  if (began == Duration{}) return;
  node::Slot& slot = link_.slot();
  slot.burst_us[slot.bursts % slot.burst_us.size()] =
      static_cast<float>(Micros(time - began).count());
  ++slot.bursts;
  if (time - began > target_) ++slot.late_bursts;
}

}  // namespace infill::proxy
