#pragma once

#include "base/ring.hpp"
#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {

/// The common base of the `orion` and `reef` policies. Latency requests are launched at once and
/// whole. Batch tenants (class 0) take turns to launch one piece each. During a latency request, a
/// piece is launched only beside a kernel that it suits. The request's profile and the clock tell
/// which kernel is running. With the setting `lane`, a piece that would have to wait goes on a
/// narrow lane instead.
class LatencyFirst : public Policy {
 public:
  explicit LatencyFirst(Settings& settings)
      : classes_(settings), lane_(settings), piece_(piece_setting(settings)) {}

  [[nodiscard]] bool is_reimplementation() const noexcept override { return true; }
  [[nodiscard]] Duration piece_length() const noexcept override { return piece_; }
  [[nodiscard]] std::vector<SmSpan> plan_lanes(std::span<const Applicant> tenants,
                                               const Hardware& hardware) const override {
    return lane_.plan(tenants, hardware);
  }
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override;
  void update(Tenants tenants, TenantId id) override;
  Decision decide(Tenants tenants, Duration now) override;
  void finished(TenantId id, Duration now) override;

 protected:
  /// Returns whether the batch step may run beside the latency request's kernel.
  [[nodiscard]] virtual bool suits(const Demand& batch, const Demand& latency) const = 0;
  /// Returns whether the batch tenant may have another piece in flight.
  [[nodiscard]] virtual bool has_room(const TenantView& /*tenant*/) const { return true; }
  /// Makes the last check on a batch piece that takes `time`. If this returns true, the piece is
  /// launched.
  [[nodiscard]] virtual bool admit(Duration /*time*/) { return true; }

  [[nodiscard]] int batch_in_flight() const noexcept { return batch_in_flight_; }
  /// Returns the time of the top class's latest request, or its target before the first request.
  [[nodiscard]] Duration latency_request() const noexcept { return latency_request_; }

 private:
  enum class Kind : std::uint8_t { latency, batch };

  struct TenantState {
    // The latency requests in flight. The first holds only the steps that should not have ended.
    Ring<std::span<const Demand>> requests;
    std::size_t ended_nodes = 0;  // The nodes of the first of those steps that should have ended.
    Duration since{};             // The time at which the first remaining node should have started.
    // The kind of each segment in flight, since a tenant's class can change while they run.
    Ring<Kind> segments;
    std::uint64_t turn = 0;
  };

  Duration suitable_at(TenantState& state, const Demand& piece, Duration now) const;

  Classes classes_;
  BatchLane lane_;
  Duration piece_;
  std::vector<TenantState> states_;
  ArrivalOrder urgent_;
  Ranking<std::uint64_t> batch_;
  Ranking<int> active_;  // The tenants that have latency requests in flight.
  std::uint64_t turns_ = 0;
  int batch_in_flight_ = 0;
  Duration latency_request_{};
};

}  // namespace infill
