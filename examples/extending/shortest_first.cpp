// A policy of your own, in one file. It lets only `depth` requests onto the card at once, and of
// those that wait, it picks the shortest. docs/extending.md says how to build it and run it.

#include "packer/policy.hpp"

namespace infill {
namespace {

class ShortestFirst final : public Policy {
 public:
  explicit ShortestFirst(Settings& settings) : depth_(settings.whole("depth", 2, 1, 64)) {}

  // `--tune` tries these values.
  [[nodiscard]] std::vector<Knob> knobs(std::span<const TenantConfig> /*tenants*/,
                                        const Hardware& /*hardware*/) const override {
    return {{"depth", {"1", "2", "4", "8"}}};
  }

  // Every tenant gets a stream of its own, on the whole device.
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& /*hardware*/) override {
    return std::vector<Lane>(tenants.size());
  }

  void update(Tenants tenants, TenantId id) override {
    waiting_.set_if(tenants[id].ready && tenants[id].in_flight == 0, id, tenants[id].pending_time);
    running_.set_if(tenants[id].in_flight > 0, id, id);
  }

  Decision decide(Tenants tenants, Duration /*now*/) override {
    if (waiting_.empty() || std::ssize(running_) >= depth_) return {};
    const TenantId id = waiting_.front().id;
    return {.tenant = id, .steps = tenants[id].pending.size()};
  }

 private:
  int depth_;
  Ranking<Duration> waiting_;  // The tenants that could launch, with the shortest request first.
  Ranking<TenantId> running_;
};

std::unique_ptr<Policy> make(Settings& settings) {
  return std::make_unique<ShortestFirst>(settings);
}

const bool is_added = add_policy("shortest", make);

}  // namespace
}  // namespace infill
