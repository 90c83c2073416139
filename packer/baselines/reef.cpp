// Reimplements the policy of REEF (Han et al., OSDI 2022), without its killing of kernels and its
// fused launches. It keeps the device's queues short. Beside a latency kernel it launches only
// batch kernels that take no longer and fit on the remaining SMs.

#include "packer/baselines/latency_first.hpp"

namespace infill {
namespace {

class Reef final : public LatencyFirst {
 public:
  explicit Reef(Settings& settings)
      : LatencyFirst(settings), depth_(settings.whole("depth", 2, 1, 256)) {}

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& hardware) const override {
    return {{"depth", {"1", "2", "3", "4", "6", "8", "16"}},
            piece_knob(),
            Classes::knob(tenants),
            BatchLane::knob(tenants, hardware)};
  }

 private:
  [[nodiscard]] bool suits(const Demand& batch, const Demand& latency) const override {
    return batch.known && batch.duration <= latency.duration && batch.spread + latency.spread <= 1;
  }

  [[nodiscard]] bool has_room(const TenantView& tenant) const override {
    return tenant.in_flight < depth_;
  }

  int depth_;
};

}  // namespace

std::unique_ptr<Policy> make_reef_policy(Settings& settings) {
  return std::make_unique<Reef>(settings);
}

}  // namespace infill
