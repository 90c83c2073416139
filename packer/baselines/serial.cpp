// The `serial` policy runs all tenants' requests on one stream, first come, first served.

#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class Serial final : public Policy {
 public:
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& /*hardware*/) override {
    return std::vector(tenants.size(), Lane{.shared = true});
  }

  void update(Tenants tenants, TenantId id) override {
    order_.update(id, tenants[id]);
    issuing_.set_if(tenants[id].issuing, id, 0);
  }

  // A closure has the stream to itself until it returns.
  Decision decide(Tenants tenants, Duration /*now*/) override {
    return issuing_.empty() ? order_.next(tenants) : Decision{};
  }

 private:
  ArrivalOrder order_;
  Ranking<int> issuing_;
};

}  // namespace

std::unique_ptr<Policy> make_serial_policy(Settings& /*settings*/) {
  return std::make_unique<Serial>();
}

}  // namespace infill
