// Our rendering of Orion (Strati et al., EuroSys 2024): beside latency work, only small kernels
// that are bound by the other resource, and never more batch work outstanding than a budget.

#include "packer/baselines/latency_first.hpp"

namespace infill {
namespace {

enum class Bound : std::uint8_t { unknown, compute, memory };

Bound bound_of(const Demand& kernel) {
  constexpr float busy = 0.6F;  // Orion's threshold.
  if (!kernel.known || std::max(kernel.sm_load, kernel.dram_load) < busy) return Bound::unknown;
  return kernel.dram_load >= busy ? Bound::memory : Bound::compute;
}

class Orion final : public LatencyFirst {
 public:
  explicit Orion(Settings& settings)
      : LatencyFirst(settings), budget_(settings.number("budget", 0.025, 0, 1000)) {}

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& /*hardware*/) const override {
    return {{"budget", {"0.01", "0.025", "0.05", "0.1", "0.2", "0.3", "0.5", "1", "2"}},
            piece_knob(),
            Classes::knob(tenants)};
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

  double budget_;           // As a part of the latency request's time.
  Duration outstanding_{};  // Launched since batch work last drained.
};

}  // namespace

std::unique_ptr<Policy> make_orion_policy(Settings& settings) {
  return std::make_unique<Orion>(settings);
}

}  // namespace infill
