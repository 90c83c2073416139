// The `priority` policy gives each tenant a stream and launches whole requests on arrival. A
// tighter target gets a higher stream priority.

#include "packer/baselines/classes.hpp"
#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class Priority final : public LaunchOnArrival {
 public:
  explicit Priority(Settings& settings) : classes_(settings) {}

  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> tenants,
                                        const Hardware& /*hardware*/) const override {
    return {Classes::knob(tenants)};
  }

  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    return classes_.set_tenants(tenants, hardware);
  }

 private:
  Classes classes_;
};

}  // namespace

std::unique_ptr<Policy> make_priority_policy(Settings& settings) {
  return std::make_unique<Priority>(settings);
}

}  // namespace infill
