#pragma once

#include "base/ring.hpp"
#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {

/// What `orion` and `reef` have in common. Latency requests go at once and whole. Class 0 goes a
/// piece at a time, in turns, and during a latency request only beside a kernel that it suits.
/// Which kernel that is comes from the request's profile and the clock.
class LatencyFirst : public Policy {
 public:
  explicit LatencyFirst(Settings& settings) : classes_(settings), piece_(piece_setting(settings)) {}

  [[nodiscard]] bool is_rendering() const noexcept override { return true; }
  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override;
  void update(Tenants tenants, TenantId id) override;
  Decision decide(Tenants tenants, Duration now) override;
  void finished(TenantId id, Duration now) override;

 protected:
  [[nodiscard]] virtual bool suits(const Demand& batch, const Demand& latency) const = 0;
  [[nodiscard]] virtual bool has_room(const TenantView& /*tenant*/) const { return true; }
  /// Asked last. If it says yes, the piece is launched.
  [[nodiscard]] virtual bool admit(Duration /*time*/) { return true; }

  [[nodiscard]] int batch_in_flight() const noexcept { return batch_in_flight_; }
  /// The time of the top class's latest request; before the first, its target.
  [[nodiscard]] Duration latency_request() const noexcept { return latency_request_; }

 private:
  enum class Kind : std::uint8_t { latency, batch };

  struct TenantState {
    Ring<std::span<const Demand>> requests;  // Of the first, the steps that should be left.
    Duration since{};                        // When the first of those should have started.
    Ring<Kind> segments;                     // In flight. A tenant's class can change under them.
    std::uint64_t turn = 0;
  };

  Duration suitable_at(TenantState& state, std::span<const Demand> piece, Duration now) const;

  Classes classes_;
  Duration piece_;
  std::vector<TenantState> states_;
  ArrivalOrder urgent_;
  Ranking<std::uint64_t> batch_;
  Ranking<int> active_;  // With latency requests in flight.
  std::uint64_t turns_ = 0;
  int batch_in_flight_ = 0;
  Duration latency_request_{};
};

}  // namespace infill
