#pragma once

#include <utility>
#include <vector>

#include "fleet/samples/sample.hpp"

namespace infill::fleet {

/// All that is kept of a sample's value. Only memory can be `low`: more than a free GPU shows, but
/// little enough that a desktop or the driver could hold it.
enum class Level : std::uint8_t { unknown, none, low, high };

/// Returns the median time between samples that were taken at `times`, or 0 if they are too few or
/// over an hour apart. A step of about a second or more is rounded to whole seconds.
[[nodiscard]] Time median_step(std::vector<Time> times);

/// Records when one series has samples, and their level. Only the changes are stored, in one or two
/// bytes each.
///
/// The series' step is the usual time between its samples. A sample holds until the next one, if
/// that comes within 1.5 steps. A sample before a longer gap holds for one step.
class Timeline {
 public:
  /// Sets the step for the samples that follow. If it is 0, the next 16 samples decide it.
  void set_step(Time step);

  /// Adds a sample. Samples should mostly come in order of time: a jump backwards is treated like a
  /// gap. Returns true once enough are held back to tell the step, and `settle_step` is due.
  [[nodiscard]] bool add(Time time, Level level) {
    if (step_ == 0) return hold_back({time, level});
    record({time, level});
    return false;
  }

  /// Takes the step from the samples that were held back, and records them.
  ///
  /// `shortest` is the shortest step of the series that are sampled together with this one, or 0.
  /// It is used in place of a longer step, since a series that has only every tenth sample was
  /// absent from the other nine.
  void settle_step(Time shortest);

  /// Returns the series' step, or 0 if its samples are too few or too far apart to tell.
  [[nodiscard]] Time step() const;

  [[nodiscard]] bool has_samples() const noexcept { return last_step_ > 0 || !waiting_.empty(); }

  /// Ends the series after its last sample. `shortest` is as for `settle_step`, and `usual` is the
  /// step if no other is known.
  void finish(Time shortest, Time usual);

  /// Returns the span from the first sample to the end of the last, after `finish`.
  [[nodiscard]] std::optional<Span> extent() const {
    return changes_.empty() ? std::nullopt : std::optional(extent_);
  }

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

  bool hold_back(Sample sample);
  void flush(Time step);
  void record(Sample sample);
  void change(Time time, Level level);
  // Returns the change at byte `at`, as the time since the last and the new level, and moves on.
  [[nodiscard]] std::pair<Time, Level> decode(std::size_t& at) const noexcept;

  Time step_ = 0;
  std::vector<Sample> waiting_;  // The samples that are held back until the step is known.
  Time last_ = 0;
  Time last_step_ = 0;  // The step when the sample at `last_` was recorded, or 0 before the first.
  Level level_ = Level::unknown;
  Time changed_ = 0;
  Span extent_ = {all_time.end, 0};
  // One varint for each change. The two lowest bits are the new level, the next two choose one of
  // `units` in timeline.cpp, and the rest are the time since the previous change in that unit.
  std::vector<std::uint8_t> changes_;
};

}  // namespace infill::fleet
