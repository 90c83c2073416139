#pragma once

#include <array>
#include <vector>

#include "base/ring.hpp"
#include "packer/policy.hpp"

namespace infill {

/// How far each tenant's segments in flight have got. The GPU tells only when one ends, so this
/// learns from those ends how fast the tenant runs alone, how much the others slow it, and how late
/// an end is noticed. No call takes longer with more tenants.
class Pace {
 public:
  explicit Pace(bool learns) : learns_(learns) {}

  void set_tenants(Tenants tenants);

  /// `time` is the segment's by its profile, and 0 if that is unknown. `weight` is the part of the
  /// device that it takes from the others.
  void launch(TenantId id, Duration time, double weight, Duration now);
  void finish(TenantId id, Duration now);

  /// The part of the oldest segment's time that should be done, or 0 without one.
  [[nodiscard]] Micros done(TenantId id, Duration now) const noexcept;

  /// The least time until its segments in flight could all have ended on the GPU.
  [[nodiscard]] Micros time_in_flight(TenantId id, Duration now) const noexcept;

  /// What a time from its profile really comes to, alone.
  [[nodiscard]] Micros alone(TenantId id, Micros profiled) const noexcept {
    return profiled / accounts_[id].rates[0];
  }

  [[nodiscard]] bool runs_unknown_work(TenantId id) const noexcept {
    return !accounts_[id].flights.empty() && accounts_[id].flights.front().time == Micros{};
  }

 private:
  static constexpr std::size_t terms = 3;
  using Vector = std::array<double, terms>;

  struct Flight {
    Micros time{};
    double weight = 0;
  };

  // The work done, in microseconds, is the product of `rates` and `exposure`.
  struct Account {
    Ring<Flight> flights;
    Duration since{};  // The time at which the oldest segment in flight started.
    double crowding_then = 0;
    bool began_idle = false;
    Vector rates = {1, 1, 7};
    std::array<double, terms * terms> doubt = {0.02, 0, 0, 0, 0.1, 0, 0, 0, 400};
  };

  [[nodiscard]] double crowding(Duration now) const noexcept;
  [[nodiscard]] Vector exposure(const Account& account, Duration now) const noexcept;
  [[nodiscard]] Micros progress(const Account& account, Duration now) const noexcept;
  void add_weight(double weight, Duration now) noexcept;
  static void learn(Account& account, const Vector& exposure, Micros time) noexcept;

  bool learns_;
  std::vector<Account> accounts_;
  double weight_ = 0;    // The total weight of the segments that are running.
  double crowding_ = 0;  // The time that each would have lost so far by taking equal turns.
  double loss_ = 0;      // The rate at which that grows now.
  Duration changed_{};
};

}  // namespace infill
