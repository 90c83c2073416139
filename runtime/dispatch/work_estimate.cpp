#include "runtime/dispatch/work_estimate.hpp"

#include <algorithm>

namespace infill {

WorkEstimate::WorkEstimate(const Demand& shape, std::shared_ptr<ProfileTrust> trust)
    : shape_(shape) {
  if (!trust->is_trusted()) return;
  time_alone = TimeAlone::from_profile(shape.duration, trust);
  duration_ = shape.duration;
  runs_ = warm_up_runs;
  trust_ = std::move(trust);
  is_unconfirmed_ = true;
}

std::shared_ptr<WorkEstimate> WorkEstimate::sum_of(
    std::span<const std::shared_ptr<WorkEstimate>> parts, const Demand& shape) {
  const bool is_profiled = std::ranges::all_of(
      parts, [](const auto& part) { return part->trust_ && part->trust_->is_trusted(); });
  if (is_profiled) return std::make_shared<WorkEstimate>(shape, parts[0]->trust_);
  auto sum = std::make_shared<WorkEstimate>(shape);
  if (shape.known) sum->assume(shape.duration);
  return sum;
}

Demand WorkEstimate::demand() const noexcept {
  const Duration duration = duration_.load(std::memory_order_relaxed);
  if (duration == unknown)
    return {
        .in_graph = shape_.in_graph, .is_elastic = shape_.is_elastic, .min_sms = shape_.min_sms};
  Demand demand = shape_;
  demand.duration = duration;
  demand.known = true;
  demand.sizes = sizes.get();
  return demand;
}

ProfileTrust* WorkEstimate::apply_verdict(Verdict verdict) noexcept {
  if (verdict == Verdict::agrees) is_unconfirmed_ = false;
  if (!is_unconfirmed_ || verdict == Verdict::unclear) return nullptr;
  if (trust_->is_trusted() && ++disagreements_ < warm_up_runs) return nullptr;
  is_unconfirmed_ = false;
  runs_ = 0;
  return trust_.get();
}

void WorkEstimate::guess(Duration time) noexcept {
  Duration expected = unknown;
  duration_.compare_exchange_strong(expected, time, std::memory_order_relaxed);
}

void WorkEstimate::assume(Duration time) noexcept {
  if (trust_) return;
  duration_.store(time, std::memory_order_relaxed);
  runs_ = warm_up_runs;
}

void WorkEstimate::observe(Duration time, bool alone) noexcept {
  const Duration old = duration_.load(std::memory_order_relaxed);
  if (runs_ < warm_up_runs) {
    time = runs_++ == 0 ? time : std::min(time, old);
  } else {
    // Keep a moving average. The clamp limits the effect of a stall of the polling thread.
    time = old + (std::clamp(time, old / 2, alone ? 2 * old : old) - old) / 8;
  }
  duration_.store(time, std::memory_order_relaxed);
}

std::vector<Demand> known_work(std::span<const std::shared_ptr<WorkEstimate>> estimates) {
  std::vector<Demand> work;
  for (const auto& estimate : estimates) {
    if (const Demand demand = estimate->demand(); demand.known) {
      work.push_back(demand);
      work.back().sizes = nullptr;  // The result may outlive the estimate, which owns them.
    }
  }
  return work;
}

// Steps with no known time share what the known steps leave over. If every step is known, each
// one's time is scaled by the same factor.
void learn_from_segment(std::span<const Demand> steps,
                        std::span<const std::shared_ptr<WorkEstimate>> estimates, Duration time,
                        bool alone) {
  const Duration expected = total_time(steps);
  const auto unknown = std::ranges::count(steps, false, &Demand::known);
  const Verdict verdict = judge_time(expected, time, alone && unknown == 0);
  for (const auto& step : estimates) {
    ProfileTrust* const trust = step->apply_verdict(verdict);
    if (trust == nullptr || !trust->is_trusted()) continue;
    Duration profiled{};
    for (const auto& each : estimates) profiled += each->profiled_time();
    trust->withdraw(profiled, time);
  }
  if (unknown == 0 && (std::chrono::abs(time - expected) < host_noise || expected == Duration{}))
    return;

  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (unknown == 0) {
      const Micros part = steps[i].duration * (Micros(time) / expected);
      estimates[i]->observe(std::chrono::round<Duration>(part), alone);
    } else if (!steps[i].known) {
      estimates[i]->observe(
          std::max<Duration>(std::chrono::microseconds(1), (time - expected) / unknown), alone);
    }
  }
}

}  // namespace infill
