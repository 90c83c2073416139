#pragma once

#include <utility>
#include <vector>

#include "fleet/samples/sample.hpp"

namespace infill::fleet {

/// All that is kept of a sample's value. Memory is `low` if it is more than a free GPU shows, but
/// little enough that a desktop or the driver could hold it. A list of processes is `low` if it is
/// `only_desktop`. Activity is never `low`.
enum class Level : std::uint8_t { unknown, none, low, high };

/// Returns the median time between samples that were taken at `times`, or 0 if they are too few or
/// over an hour apart. A step of about a second or more is rounded to whole seconds.
[[nodiscard]] Time median_step(std::vector<Time> times);

/// Records when one series has samples, and their level. Only the changes are stored, in one or two
/// bytes each.
///
/// The series' step is the usual time between its samples. A sample holds until the next one, if
/// that comes within 1.5 steps. A sample before a longer gap holds for one step. The logger may
/// have been started again with another interval, so the step is learned anew after each gap.
/// Until the step is known, samples are held back in a list.
class Timeline {
 public:
  /// Fixes the step for the samples that follow. If it is 0, the samples decide it.
  void set_step(Time step);

  /// Adds a sample. Samples should mostly come in order of time: a jump backwards is treated like a
  /// gap. Returns true once enough are held back to tell the step. Then call `settle_step`.
  [[nodiscard]] bool add(Time time, Level level) {
    if (step_ == 0 || (!is_fixed_ && follows_gap(time))) return hold_back({time, level});
    record({time, level});
    return false;
  }

  /// Records the samples that were held back, with this step. If it is 0, they are snapshots.
  void settle_step(Time step);

  /// Returns the step that the series shows, or 0 if its samples are too few or too far apart.
  [[nodiscard]] Time step() const;

  /// Returns the span from the first to the last of the samples that are held back or, if there are
  /// none, the moment of the last sample.
  [[nodiscard]] Span latest() const noexcept {
    return waiting_.empty() ? Span{last_, last_}
                            : Span{waiting_.front().time, waiting_.back().time};
  }

  [[nodiscard]] bool has_samples() const noexcept { return last_step_ > 0 || !waiting_.empty(); }

  /// Ends the series after its last sample. `step` is for the samples that are still held back.
  void finish(Time step);

  /// Returns the span from the first sample to the end of the last, after `finish`.
  [[nodiscard]] std::optional<Span> extent() const { return extent_; }

  /// Calls `visit(span, level)` for each span that has samples of one level, after `finish`.
  template <class Visit>
  void for_each_run(Visit visit) const {
    Time time = 0;
    Level level = Level::unknown;
    for (std::size_t at = 0; at < changes_.size();) {
      const auto [delta, next] = decode(at);
      if (level != Level::unknown && delta > 0) visit(Span{time, time + delta}, level);
      time += delta;
      level = next;
    }
  }

 private:
  struct Sample {
    Time time;
    Level level;
  };

  // Rounding times down to seconds can add a second to the time between two samples.
  [[nodiscard]] bool follows_gap(Time time) const noexcept {
    const Time slack = step_ % one_second == 0 ? one_second : 1;
    return last_step_ > 0 &&
           (time < last_ || time > last_ + (3 * std::max(step_, last_step_) / 2) + slack);
  }
  bool hold_back(Sample sample);
  void flush(Time step);
  void record(Sample sample);
  void change(Time time, Level level);
  // Decodes the change at byte `at`, and moves `at` past it. Returns how long after the previous
  // change it came, and the new level.
  [[nodiscard]] std::pair<Time, Level> decode(std::size_t& at) const noexcept;

  Time step_ = 0;                // This is 0 while samples are held back.
  std::vector<Sample> waiting_;  // The samples that are held back until the step is known.
  Time last_ = 0;
  Time last_step_ = 0;  // The step when the sample at `last_` was recorded, or 0 before the first.
  bool is_fixed_ = false;
  // Whether the samples before the last gap came at regular steps, unlike snapshots.
  bool has_had_step_ = false;
  Level level_ = Level::unknown;
  Time changed_ = 0;
  std::optional<Span> extent_;
  // One varint for each change. The two lowest bits are the new level, the next two choose one of
  // `units` in timeline.cpp, and the rest are the time since the previous change in that unit.
  std::vector<std::uint8_t> changes_;
};

}  // namespace infill::fleet
