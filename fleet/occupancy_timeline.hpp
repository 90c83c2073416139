#pragma once

#include <vector>

#include "fleet/sample.hpp"

namespace infill::fleet {

/// The seconds from `start` up to, but not including, `end`.
struct Span {
  Time start = 0;
  Time end = 0;

  friend auto operator<=>(const Span&, const Span&) = default;
};

/// Sorts the spans, joins those that touch or overlap, and drops empty ones.
void merge(std::vector<Span>& spans);
[[nodiscard]] Time length_of(const std::vector<Span>& merged) noexcept;

/// Records when one series has samples, and when they show its GPU as occupied. Only the changes
/// are stored, in about two bytes each.
///
/// The series' step is the usual time between its samples. A sample holds until the next one, if
/// that comes within 1.5 steps. A sample before a longer gap holds for one step.
class OccupancyTimeline {
 public:
  /// Samples that are further apart than this count as snapshots, unless a step is given.
  static constexpr Time longest_step = 3600;

  /// A `step` of 0 is replaced by the median time between the first few samples.
  explicit OccupancyTimeline(Time step = 0) : step_(step) {}

  /// Adds a sample. Samples should mostly come in order of time: a jump backwards is treated like a
  /// gap.
  void add(Time time, bool is_occupied);

  /// Returns the series' step, or 0 if its samples are too few or too far apart to tell.
  [[nodiscard]] Time step() const;

  /// Ends the series after its last sample. `step` is used if the series' own step is unknown.
  void finish(Time step);

  /// Appends the spans that have samples to `known`, and the occupied ones also to `occupied`.
  void append_to(std::vector<Span>& known, std::vector<Span>& occupied) const;

 private:
  enum class State : std::uint8_t { unknown, free, occupied };
  struct Sample {
    Time time;
    bool is_occupied;
  };

  void flush();
  void record(Sample sample);
  void change(Time time, State state);

  Time step_;
  std::vector<Sample> waiting_;  // The samples that are held back until the step is known.
  std::optional<Time> last_;
  State state_ = State::unknown;
  Time changed_ = 0;
  // One varint for each change. The two lowest bits are the new state, the next bit is set if time
  // went backwards, and the rest are the seconds since the previous change.
  std::vector<std::uint8_t> changes_;
};

}  // namespace infill::fleet
