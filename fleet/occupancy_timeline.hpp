#pragma once

#include <vector>

#include "fleet/sample.hpp"

namespace infill::fleet {

/// Seconds from `start` up to `end`.
struct Span {
  Time start = 0;
  Time end = 0;

  friend auto operator<=>(const Span&, const Span&) = default;
};

/// Sorts them, and joins those that touch.
void merge(std::vector<Span>& spans);
[[nodiscard]] Time length_of(const std::vector<Span>& merged) noexcept;

/// When one series says that its GPU was occupied, and when it says anything. It keeps only the
/// changes, in about two bytes each.
///
/// A sample holds until the next, if that comes within 1.5 of the series' steps. Otherwise it holds
/// for one step, and the rest is a gap.
class OccupancyTimeline {
 public:
  /// Samples further apart than this are snapshots, unless the step is given.
  static constexpr Time longest_step = 3600;

  /// Without a step, it takes the median of the first few.
  explicit OccupancyTimeline(Time step = 0) : step_(step) {}

  /// Mostly in order of time. A jump backwards starts afresh.
  void add(Time time, bool is_occupied);

  /// Its own step; 0 if it has too few samples to tell.
  [[nodiscard]] Time step() const;

  /// After the last sample. `step` serves if it has none of its own.
  void finish(Time step);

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
  std::vector<Sample> waiting_;  // Until the step is known.
  std::optional<Time> last_;
  State state_ = State::unknown;
  Time changed_ = 0;
  std::vector<std::uint8_t> changes_;  // Varints of the time since the one before, and the state.
};

}  // namespace infill::fleet
