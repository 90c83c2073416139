// Reimplements the policy of Orion (Strati et al., EuroSys 2024). Beside a latency kernel it
// launches only small batch kernels that are bound by the other resource (compute or memory). It
// also limits the outstanding batch work to a budget.

#include "packer/baselines/latency_first.hpp"

namespace infill {
namespace {

enum class Bound : std::uint8_t { unknown, compute, memory };

Bound bound_of(const Demand& kernel) {
  constexpr float busy = 0.6F;  // This is the threshold that Orion uses.
  if (!kernel.known || std::max(kernel.sm_load, kernel.dram_load) < busy) return Bound::unknown;
  return kernel.dram_load >= busy ? Bound::memory : Bound::compute;
}

class Orion final : public LatencyFirst {
 public:
  explicit Orion(Settings& settings)
      : LatencyFirst(settings), budget_(settings.number("budget", 0.025, 0, 1000)) {}

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& hardware) const override {
    return {{"budget", {"0.01", "0.025", "0.05", "0.1", "0.2", "0.3", "0.5", "1", "2"}},
            piece_knob(),
            Classes::knob(tenants),
            BatchLane::knob(tenants, hardware)};
  }

 private:
  [[nodiscard]] bool suits(const Demand& batch, const Demand& latency) const override {
    return batch.waves <= 1 &&
           (bound_of(batch) == Bound::unknown || bound_of(batch) != bound_of(latency));
  }

  bool admit(Duration time) override {
    if (batch_in_flight() == 0) outstanding_ = {};
    if (outstanding_ > budget_ * latency_request()) return false;
    outstanding_ += time;
    return true;
  }

  double budget_;  // The limit on `outstanding_`, as a fraction of a latency request's time.
  Duration outstanding_{};  // The time of the batch work launched since none was last in flight.
};

}  // namespace

std::unique_ptr<Policy> make_orion_policy(Settings& settings) {
  return std::make_unique<Orion>(settings);
}

}  // namespace infill
