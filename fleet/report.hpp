#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "fleet/samples/sample.hpp"

// The figures that `infill fleet` reports, which docs/fleet.md defines.

namespace infill::fleet {

enum class State : std::uint8_t { working, held_idle, unused, free };
inline constexpr std::size_t state_count = 4;

/// A time or a number of GPUs for each `State`.
struct ByState {
  std::array<double, state_count> values{};

  [[nodiscard]] double& operator[](State state) noexcept {
    return values[static_cast<std::size_t>(state)];
  }
  [[nodiscard]] double operator[](State state) const noexcept {
    return values[static_cast<std::size_t>(state)];
  }
};

/// How the time of some GPUs was spent, in GPU-milliseconds, and what it cost. A cost is NaN if it
/// includes a card that has no price.
struct Usage {
  double seen = 0;
  double occupied = 0;
  ByState states{};     ///< These add up to `seen`.
  double unjudged = 0;  ///< The part of the working time in which activity is unknown.
  double unoccupied_cost = 0;
  double free_cost = 0;
  double wasted_cost = 0;

  [[nodiscard]] std::optional<double> occupancy() const noexcept {
    return seen > 0 ? std::optional(occupied / seen) : std::nullopt;
  }
  /// Returns the time for which a GPU was held and not used.
  [[nodiscard]] double wasted() const noexcept {
    return states[State::unused] + states[State::held_idle];
  }
  /// Returns whether there were processes, and nothing says if any of them was active.
  [[nodiscard]] bool is_unjudged() const noexcept {
    return unjudged > 0 && unjudged == states[State::working] && states[State::held_idle] == 0;
  }

  /// Sets the costs from the price of a GPU-hour.
  void set_costs(std::optional<double> price) noexcept {
    const auto cost = [&](double time) {
      return time > 0 ? time / one_hour * price.value_or(std::nan("")) : 0;
    };
    unoccupied_cost = cost(seen - occupied);
    free_cost = cost(states[State::free]);
    wasted_cost = cost(wasted());
  }

  void operator+=(const Usage& more) noexcept {
    seen += more.seen;
    occupied += more.occupied;
    for (std::size_t i = 0; i < state_count; ++i) states.values[i] += more.states.values[i];
    unjudged += more.unjudged;
    unoccupied_cost += more.unoccupied_cost;
    free_cost += more.free_cost;
    wasted_cost += more.wasted_cost;
  }
};

/// The mean activity of some GPUs, as fractions.
struct Activity {
  std::optional<double> utilization{};
  std::optional<double> engine{};
  std::optional<double> sm{};
  std::optional<double> sm_occupancy{};
};

struct GpuRow {
  Device device;
  Usage usage{};
  Activity activity{};
  std::optional<Time> last_active{};
  std::optional<double> peak_mib{};
  std::optional<double> total_mib{};
  bool might_share = false;
  /// The state that the GPU was mostly in during each span of `FleetReport::history`.
  std::vector<std::optional<State>> strip{};
};

enum class Action : std::uint8_t {
  none,
  give_back,            ///< It uses none of its GPUs.
  give_back_when_idle,  ///< It is using its GPUs, but often does not.
  ask_for_fewer,
  share,
};

struct OwnerRow {
  /// The name is empty in the row of a GPU whose holder the logs do not name.
  std::string name;
  std::vector<std::string> members{};  ///< The pods, jobs or processes that were rolled up.
  std::vector<std::size_t> gpus{};     ///< Indices into `FleetReport::gpus`.
  Usage usage{};
  bool is_process = false;
  std::optional<Time> last_active{};
  Time last_seen = 0;
  bool has_ended = false;  ///< Whether its GPUs were seen without it afterwards.
  /// For how long its GPUs had been missing from the logs when these end, if that is long.
  std::optional<Time> unseen_for{};
  /// The GPUs or MIG instances that it held when it was last seen, and those that it did not use.
  std::size_t held = 0;
  std::size_t spare = 0;
  std::optional<Time> spare_for{};  ///< For how long it had used none of those, if that is known.
  Action action = Action::none;
};

/// Says that `gpus` lightly used GPUs of one model might fit on fewer.
struct Sharing {
  std::string model;
  std::size_t gpus = 0;
  std::size_t fit_on = 0;
};

/// The mean number of MIG instances of one profile, and of those that nobody holds.
struct MigCount {
  std::string profile;
  double instances = 0;
  double free = 0;
};

struct FleetReport {
  Usage all{};
  Usage assigned{};
  /// Whether times are real. If the logs hold only snapshots, each counts for one second.
  bool has_hours = false;
  bool has_prices = false;
  bool has_dates = false;
  std::optional<Span> period{};
  double unknown = 0;  ///< The GPU-milliseconds of the period that have no sample.
  std::optional<double> peak{};
  Activity activity{};
  std::vector<GpuRow> gpus{};
  // Each of these three lists has the most waste first.
  std::vector<OwnerRow> owners{};
  std::vector<OwnerRow> workloads{};
  std::vector<OwnerRow> namespaces{};
  std::vector<Sharing> sharing{};
  std::vector<MigCount> mig{};
  /// The mean number of GPUs in each state, in equal spans of the period.
  std::vector<ByState> history{};
  /// Sentences that say what the logs did not show, and what was concluded in its place.
  std::vector<std::string> inferred{};
  std::vector<std::string> warnings{};
};

}  // namespace infill::fleet
