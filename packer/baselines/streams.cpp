// The `streams` policy gives each tenant a stream and launches whole requests on arrival.

#include "packer/baselines/rules.hpp"

namespace infill {
namespace {

class Streams final : public LaunchOnArrival {
 public:
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& /*hardware*/) override {
    return std::vector<Lane>(tenants.size());
  }
};

}  // namespace

std::unique_ptr<Policy> make_streams_policy(Settings& /*settings*/) {
  return std::make_unique<Streams>();
}

}  // namespace infill
