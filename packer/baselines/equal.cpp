// The `equal` policy is `streams`, except that each of N tenants' elastic kernels gets 1/N of every
// SM. It reads no profile, so it shows how much of infill's gain comes from shrinking alone.

#include <algorithm>

#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class Equal final : public LaunchOnArrival {
 public:
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& /*hardware*/) override {
    const std::ptrdiff_t present = std::ranges::count(tenants, true, &TenantView::present);
    room_ = 1 / static_cast<float>(std::max<std::ptrdiff_t>(1, present));
    return std::vector<Lane>(tenants.size());
  }

  Decision decide(Tenants tenants, Duration now) override {
    Decision next = LaunchOnArrival::decide(tenants, now);
    next.grant.room = room_;
    return next;
  }

 private:
  float room_ = 1;
};

}  // namespace

std::unique_ptr<Policy> make_equal_policy(Settings& /*settings*/) {
  return std::make_unique<Equal>();
}

}  // namespace infill
