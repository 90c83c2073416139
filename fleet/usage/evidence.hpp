#pragma once

#include <array>
#include <optional>

#include "fleet/samples/timeline.hpp"

namespace infill::fleet {

/// Holds what the series of one GPU, MIG instance or owner show at one moment, and weighs it.
class Evidence {
 public:
  /// Counts a series that begins (`change` is 1) or ceases (-1) to show this level.
  void count(Metric metric, Level level, int change) noexcept {
    counts_[kind_of(metric)][static_cast<std::size_t>(level)] += change;
    series_ += change;
  }

  [[nodiscard]] bool empty() const noexcept { return series_ == 0; }

  // Each of these is the highest level that any series of its kind shows.
  [[nodiscard]] Level processes() const noexcept { return highest(Metric::processes); }
  [[nodiscard]] Level memory() const noexcept { return highest(Metric::used_mib); }
  [[nodiscard]] Level utilization() const noexcept { return highest(Metric::utilization); }
  [[nodiscard]] Level activity() const noexcept {
    return std::max(utilization(), highest(Metric::other_activity));
  }

  /// Returns whether one series shows much memory in use, and another shows none, or only the
  /// little that a listed desktop holds.
  [[nodiscard]] bool contradicts_itself() const noexcept {
    const auto shows = [&](Level level) {
      return counts_[kind_of(Metric::used_mib)][static_cast<std::size_t>(level)] > 0;
    };
    return shows(Level::high) &&
           (shows(Level::none) || (shows(Level::low) && processes() == Level::low));
  }

  /// What is known of the GPU from all of its logs, and not only from this moment.
  struct Context {
    /// Whether its logs never show memory or a list of processes. Only then is activity taken for a
    /// process, since a free GPU can report full utilisation.
    bool has_only_activity = false;
    bool has_memory = false;  ///< Whether any of its logs shows the memory in use.
    /// Whether these series are of a whole card with MIG, where MIG itself shows as memory in use.
    bool is_mig_card = false;
  };

  /// Returns whether there is a process, or nullopt if nothing says.
  [[nodiscard]] std::optional<bool> has_process(Context context) const noexcept {
    const Level listed = processes();
    const Level used = memory();
    if (listed == Level::low) return false;  // A desktop accounts for the memory in use.
    if (listed == Level::high || used == Level::high) return true;
    // An empty list is checked against the memory, since a container hides processes from it.
    if (listed == Level::none && used == Level::unknown && context.has_memory) return std::nullopt;
    if (listed == Level::none) return used == Level::low && activity() == Level::high;
    // MIG hides utilisation, so a GPU that reports it has no instances at this moment.
    if (used == Level::low) return !context.is_mig_card || utilization() != Level::unknown;
    if (used == Level::none) return false;
    if (context.has_only_activity && activity() != Level::unknown) return activity() == Level::high;
    return std::nullopt;
  }

 private:
  // The kinds are processes, memory, utilisation, and all other activity.
  static constexpr std::size_t kind_of(Metric metric) noexcept {
    if (metric <= Metric::used_mib) return index_of(metric);
    return metric == Metric::utilization ? 2 : 3;
  }

  [[nodiscard]] Level highest(Metric metric) const noexcept {
    for (const Level level : {Level::high, Level::low, Level::none}) {
      if (counts_[kind_of(metric)][static_cast<std::size_t>(level)] > 0) return level;
    }
    return Level::unknown;
  }

  std::array<std::array<int, 4>, 4> counts_{};  // The number of series, by kind and level.
  int series_ = 0;
};

}  // namespace infill::fleet
