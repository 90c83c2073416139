#include "fleet/samples/timeline.hpp"

#include <array>
#include <cstdlib>

namespace infill::fleet {
namespace {

constexpr std::size_t samples_for_a_step = 16;
constexpr std::array<Time, 4> units = {one_minute, one_second, 1, -1};

}  // namespace

Time median_step(std::vector<Time> times) {
  std::ranges::sort(times);
  std::vector<Time> steps;
  for (std::size_t i = 1; i < times.size(); ++i) {
    if (times[i] > times[i - 1]) steps.push_back(times[i] - times[i - 1]);
  }
  std::ranges::sort(steps);
  Time median = steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
  if (median >= 950) median = (median + 500) / one_second * one_second;
  // An hourly logger drifts, so a minute more is allowed.
  return median <= one_hour + one_minute ? median : 0;
}

void Timeline::set_step(Time step) {
  is_fixed_ = step > 0;
  if (is_fixed_) flush(step);
}

bool Timeline::hold_back(Sample sample) {
  step_ = 0;
  if (!waiting_.empty() && waiting_.back().time == sample.time) {
    waiting_.back().level = std::max(waiting_.back().level, sample.level);
  } else {
    waiting_.push_back(sample);
  }
  return waiting_.size() >= samples_for_a_step;
}

void Timeline::settle_step(Time step) {
  // A snapshot is recorded as lasting one second. The step then stays unknown, since a regular log
  // may follow.
  flush(step > 0 ? step : one_second);
  step_ = step;
  has_had_step_ = step > 0;
}

Time Timeline::step() const {
  if (step_ > 0) return step_;
  std::vector<Time> times;
  times.reserve(waiting_.size());
  for (const Sample sample : waiting_) times.push_back(sample.time);
  const Time median = median_step(times);
  if (!has_had_step_) return median;
  if (times.size() < samples_for_a_step / 4 || median == 0) return last_step_;
  // A logger that only misses samples still takes some at its old interval.
  const auto is_close = [&](Time a, Time b) { return 2 * std::abs(b - a) <= 3 * last_step_; };
  const bool keeps_interval = std::ranges::adjacent_find(times, is_close) != times.end();
  return keeps_interval ? std::min(median, last_step_) : median;
}

void Timeline::finish(Time step) {
  flush(step);
  if (last_step_ > 0) change(last_ + last_step_, Level::unknown);
}

void Timeline::flush(Time step) {
  step_ = step;
  std::ranges::stable_sort(waiting_, {}, &Sample::time);
  for (const Sample sample : std::exchange(waiting_, {})) record(sample);
}

// Records a sample once the step is known. Unless samples come faster than one a second, their
// times are rounded down to seconds, so that two loggers that sample together agree.
void Timeline::record(Sample sample) {
  const bool is_rounded = step_ % one_second == 0;
  const Time time = is_rounded ? sample.time - (sample.time % one_second) : sample.time;
  if (last_step_ > 0 && time == last_ && sample.level <= level_) return;
  if (follows_gap(time)) change(last_ + last_step_, Level::unknown);
  if (sample.level != level_) change(time, sample.level);
  last_ = time;
  last_step_ = step_;
}

void Timeline::change(Time time, Level level) {
  level_ = level;
  extent_ = hull(extent_, {time, time});
  const Time delta = time - std::exchange(changed_, time);
  const auto pack = [&](Time count, unsigned unit) {
    return (static_cast<std::uint64_t>(count) << 4U) | (unit << 2U) | static_cast<unsigned>(level);
  };
  std::uint64_t code = delta < 0                 ? pack(-delta, 3)
                       : delta % one_minute == 0 ? pack(delta / one_minute, 0)
                       : delta % one_second == 0 ? pack(delta / one_second, 1)
                                                 : pack(delta, 2);
  for (; code >= 0x80; code >>= 7U) changes_.push_back(static_cast<std::uint8_t>(code | 0x80U));
  changes_.push_back(static_cast<std::uint8_t>(code));
}

std::pair<Time, Level> Timeline::decode(std::size_t& at) const noexcept {
  std::uint64_t code = 0;
  for (unsigned shift = 0;; shift += 7) {
    const std::uint8_t byte = changes_[at++];
    code |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return {static_cast<Time>(code >> 4U) * units[(code >> 2U) & 3U], static_cast<Level>(code & 3U)};
}

}  // namespace infill::fleet
