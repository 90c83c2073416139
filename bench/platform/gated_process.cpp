#include "bench/platform/gated_process.hpp"

#include <cmath>

namespace infill {

GatedProcess::GatedProcess(const Participant& who, double weight, const Replay& replay,
                           const Conditions& conditions)
    : claim{.weight = weight}, tenant_(who.tenant), replay_(replay), conditions_(conditions) {
  if (who.target) spell_.emplace(*who.target);
}

void GatedProcess::submit(std::size_t index, Duration now) {
  jobs_.push_back({&replay_.requests().at(index), now, now});
  if (jobs_.size() == 1) plan_launch(now);
}

// Sets `launch_at_`, the time at which the program next calls the proxy, to `earliest` or later.
void GatedProcess::plan_launch(Duration earliest) {
  // An eager program reads one request's result before it begins the next.
  if (jobs_.empty() || (is_eager() && next_ == 0 && !queue_.empty())) {
    launch_at_ = Duration::max();
    return;
  }
  launch_at_ = earliest;
  if (!is_eager()) return;
  Job& job = jobs_.front();
  const auto& operations = job.request->operations;
  if (next_ == 0) job.host_start = earliest;
  const Duration gap = next_ == 0 ? Duration::max()
                                  : operations[next_].offset - operations[next_ - 1].offset -
                                        operations[next_ - 1].duration;
  if (gap > 2 * conditions_.costs.stream_gap)
    launch_at_ = std::max(earliest, job.host_start + operations[next_].offset);
}

bool GatedProcess::act(Duration now, const gate::Surroundings& around) {
  if (!spell_) {
    if (may_launch(now, around)) launch(now);
    return false;
  }
  gate::SpellWatch& spell = *spell_;
  if (launch_at_ > now) {
    const bool is_over = spell.look(now, launches_, [&] { return queue_.empty(); });
    look_at_ = is_over ? Duration::max() : spell.next_look(now) + wake_delay;
    return is_over;
  }
  launch(now);
  ++launches_;
  if (look_at_ != Duration::max()) return false;
  spell.begin(now);
  look_at_ = now + wake_delay;
  return true;
}

void GatedProcess::wake(Duration time) noexcept {
  if (gate_.is_held()) launch_at_ = std::min(launch_at_, time);
}

void GatedProcess::show_flag(gate::Surroundings& around) const noexcept {
  if (!spell_) return;
  around.leave_room(spell_->room());
  around.is_target_busy |= look_at_ != Duration::max();
}

bool GatedProcess::may_launch(Duration now, const gate::Surroundings& around) {
  gate::Surroundings own = around;
  own.allowance = claim.allowance;
  const auto [wait, until] = gate_.ask(now, own, in_flight_);
  if (wait == gate::BatchGate::Wait::none) return true;
  awaits_own_work_ = wait == gate::BatchGate::Wait::for_own_work;
  launch_at_ = awaits_own_work_ ? Duration::max() : until + wake_delay;
  return false;
}

// The proxy knows a kernel by its function and grid, a copy by its size, and a graph by its handle.
gate::Estimate& GatedProcess::next_estimate() {
  const Replay::Request& request = *jobs_.front().request;
  if (replay_.mode() == LaunchMode::graph) return estimates_[&request - replay_.requests().data()];
  const Replay::Operation& operation = request.operations[next_];
  if (operation.kind == StepKind::kernel) return estimates_[operation.kernel];
  return estimates_[-1 - std::ilogb(static_cast<double>(operation.duration.count() + 1))];
}

void GatedProcess::launch(Duration now) {
  const HostCosts& costs = conditions_.costs;
  Job& job = jobs_.front();
  const Replay::Request& request = *job.request;
  const bool is_whole = replay_.mode() == LaunchMode::graph;
  const Replay::Operation& operation = request.operations[next_];
  const Duration time = is_whole ? request.time_alone : operation.duration + operation.gap_after;
  const Micros scale = is_whole ? request.noise_scale : operation.duration;
  Duration issued = now;
  if (is_eager()) {
    job.host_start = std::max(job.host_start, now - operation.offset);
    issued = job.host_start + operation.offset;
  }
  Launched& launched = queue_.emplace_back() = {
      issued + costs.launch_latency,
      time + std::chrono::round<Duration>(scale * (conditions_.time_noise * noise_.draw())), now};
  if (!spell_) follow(launched, next_estimate());
  const int events = launched.timed != nullptr ? 2 : launched.piece > Duration{} ? 1 : 0;
  launched.left = std::max(launched.left, Duration{}) + (events * costs.stream_gap);

  Duration call = costs.launch_call;
  if (is_whole || ++next_ == request.operations.size()) {
    launched.submitted = job.submitted;
    jobs_.pop_front();
    next_ = 0;
  } else if (is_eager()) {
    call = std::min(call, request.operations[next_].offset - operation.offset);
  }
  plan_launch(now + call + (events * costs.event_call));
}

void GatedProcess::follow(Launched& launched, gate::Estimate& estimate) {
  const Duration time = estimate.time();
  if (estimate.wants_timing()) launched.timed = &estimate;
  estimate.launch(launched.timed != nullptr);
  gate_.charge(time);
  meter_.launch(time);
  unmarked_ += time;
  if (launched.timed == nullptr && !gate_.makes_piece(unmarked_)) return;
  launched.piece = std::exchange(unmarked_, {});
  in_flight_ += launched.piece;
}

std::optional<Duration> GatedProcess::run(Duration time, Duration now) {
  queue_.front().left -= time;
  if (queue_.front().left > Duration{}) return std::nullopt;
  const Launched ended = queue_.front();
  queue_.pop_front();
  // As on a card, a timing includes any slices that other processes had meanwhile.
  const Duration timing = now - std::max(std::exchange(ended_at_, now), ended.launched_at);
  if (ended.timed != nullptr) {
    const Duration correction = ended.timed->learn(timing);
    gate_.charge(correction);
    meter_.launch(correction);
  }
  in_flight_ -= ended.piece;
  if (ended.piece > Duration{} && std::exchange(awaits_own_work_, false))
    launch_at_ = now + conditions_.costs.completion_delay;
  if (ended.submitted && is_eager()) plan_launch(now);
  return ended.submitted;
}

bool GatedProcess::sample(Duration now) noexcept {
  meter_.sample(now, queue_.empty(), gate_.is_held(), gate_.yielded());
  claim.totals = meter_.totals();
  return !jobs_.empty() || !queue_.empty();
}

}  // namespace infill
