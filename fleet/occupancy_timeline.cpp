#include "fleet/occupancy_timeline.hpp"

#include <algorithm>
#include <utility>

namespace infill::fleet {
namespace {

constexpr std::size_t samples_for_a_step = 16;

}  // namespace

void merge(std::vector<Span>& spans) {
  std::ranges::sort(spans);
  std::size_t kept = 0;
  for (const Span span : spans) {
    if (kept > 0 && span.start <= spans[kept - 1].end) {
      spans[kept - 1].end = std::max(spans[kept - 1].end, span.end);
    } else if (span.end > span.start) {
      spans[kept++] = span;
    }
  }
  spans.resize(kept);
}

Time length_of(const std::vector<Span>& merged) noexcept {
  Time length = 0;
  for (const Span span : merged) length += span.end - span.start;
  return length;
}

void OccupancyTimeline::add(Time time, bool is_occupied) {
  if (step_ > 0) return record({time, is_occupied});
  if (!waiting_.empty() && waiting_.back().time == time) {
    waiting_.back().is_occupied |= is_occupied;
    return;
  }
  waiting_.push_back({time, is_occupied});
  if (waiting_.size() < samples_for_a_step) return;
  step_ = step();
  if (step_ > 0) return flush();
  // These samples are too far apart to give a step, so each is recorded as lasting one second. The
  // step then becomes unknown again, since a regular log may follow them.
  step_ = 1;
  flush();
  step_ = 0;
}

Time OccupancyTimeline::step() const {
  if (step_ > 0) return step_;
  std::vector<Sample> samples = waiting_;
  std::ranges::sort(samples, {}, &Sample::time);
  std::vector<Time> steps;
  for (std::size_t i = 1; i < samples.size(); ++i) {
    if (samples[i].time > samples[i - 1].time)
      steps.push_back(samples[i].time - samples[i - 1].time);
  }
  std::ranges::sort(steps);
  const Time median = steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
  return median <= longest_step ? median : 0;
}

void OccupancyTimeline::finish(Time step) {
  const Time own = this->step();
  step_ = own > 0 ? own : step;
  flush();
  if (last_) change(*last_ + step_, State::unknown);
}

void OccupancyTimeline::flush() {
  std::ranges::stable_sort(waiting_, {}, &Sample::time);
  for (const Sample sample : std::exchange(waiting_, {})) record(sample);
}

// Records a sample once the step is known. The test for a gap allows one extra second, because
// times are rounded down.
void OccupancyTimeline::record(Sample sample) {
  if (last_ == sample.time && !sample.is_occupied) return;
  if (last_ && (sample.time < *last_ || sample.time > *last_ + (3 * step_ / 2) + 1)) {
    change(*last_ + step_, State::unknown);
  }
  change(sample.time, sample.is_occupied ? State::occupied : State::free);
  last_ = sample.time;
}

void OccupancyTimeline::change(Time time, State state) {
  if (std::exchange(state_, state) == state) return;
  const Time delta = time - std::exchange(changed_, time);
  std::uint64_t code = (static_cast<std::uint64_t>(std::abs(delta)) << 3U) | (delta < 0 ? 4U : 0U) |
                       static_cast<unsigned>(state);
  for (; code >= 0x80; code >>= 7U) changes_.push_back(static_cast<std::uint8_t>(code | 0x80U));
  changes_.push_back(static_cast<std::uint8_t>(code));
}

void OccupancyTimeline::append_to(std::vector<Span>& known, std::vector<Span>& occupied) const {
  Time time = 0;
  State state = State::unknown;
  std::uint64_t code = 0;
  unsigned shift = 0;
  for (const std::uint8_t byte : changes_) {
    code |= std::uint64_t{byte & 0x7FU} << shift;
    shift = byte >= 0x80 ? shift + 7 : 0;
    if (shift > 0) continue;
    const Span span{time, time + (static_cast<Time>(code >> 3U) * ((code & 4U) != 0 ? -1 : 1))};
    if (state != State::unknown) known.push_back(span);
    if (state == State::occupied) occupied.push_back(span);
    time = span.end;
    state = static_cast<State>(std::exchange(code, 0) & 3U);
  }
}

}  // namespace infill::fleet
