#include <deque>

#include "base/errors.hpp"
#include "bench/card/executors.hpp"
#include "bench/card/profile.hpp"
#include "bench/hosts/hosts.hpp"
#include "runtime/cuda/cuda_device.hpp"

namespace infill {
namespace {

// Runs workloads on a card in this process. Only time-slicing and `run` use child processes.
class CardPlatform final : public Platform {
 public:
  CardPlatform(Scenario& scenario, const CardOptions& options)
      : scenario_(scenario),
        ordinal_(options.ordinal),
        context_(ordinal_),
        hosts_(scenario, options) {
    const OwnedStream stream = make_stream();
    std::map<const kernels::Recipe*, std::shared_ptr<const Profile>> timed;
    for (TenantSpec& tenant : scenario.tenants) {
      with_context(tenant.workload, [&] { workloads_.emplace_back(*tenant.recipe); });
      kernels::Workload& workload = workloads_.back();
      if (workload.has_output()) {
        workload.adopt_run_alone();
      } else {
        warnings_.insert(tenant.workload +
                         ": its kernels compute nothing here, so its output was not checked");
      }
      times_alone_.push_back(kernels::time_alone(workload, stream.get()));
      std::shared_ptr<const Profile>& profile = timed[tenant.recipe];
      if (!profile) {
        profile = std::make_shared<Profile>(time_on_card(workload, tenant, ordinal_, scenario));
        for (const std::string& warning : profile->warnings)
          scenario.warn(Warning::Code::profile, tenant.workload + ": " + warning);
      }
      tenant.profile = profile;
    }
  }

  [[nodiscard]] std::string_view source() const override {
    return driver().is_test_driver ? "test-driver" : to_string(Source::measured);
  }

  [[nodiscard]] std::vector<std::string> assumptions() const override {
    if (scenario_.sweep) return {"scaling curves from the sweep, for the reclaimed share only"};
    return {"predicted scaling curves, for the reclaimed share only"};
  }

  [[nodiscard]] std::set<std::string> warnings() const override {
    std::set<std::string> all = hosts_.warnings();
    all.insert(warnings_.begin(), warnings_.end());
    return all;
  }

  [[nodiscard]] Hardware hardware() const override { return CudaDevice(ordinal_).hardware(); }
  [[nodiscard]] bool is_concurrent() const override { return false; }

  [[nodiscard]] Duration time_alone(std::size_t tenant, std::size_t /*request*/) const override {
    return times_alone_[tenant];
  }

  [[nodiscard]] std::unique_ptr<Executor> open(
      std::string_view policy, std::span<const Participant> participants) const override {
    if (takes_turns(policy)) return hosts_.open(policy, participants);
    std::vector<CardTenant> tenants;
    for (const Participant& who : participants) {
      // The scheduler's queue is unbounded, because `run_load` applies its own limit.
      const TenantSpec& spec = scenario_.tenants[who.tenant];
      tenants.push_back({&workloads_[who.tenant],
                         {.name = spec.name,
                          .p99 = who.target,
                          .weight = spec.weight,
                          .profile = *spec.profile,
                          .queue = std::numeric_limits<std::size_t>::max()}});
    }
    return open_card_executor(
        {.gpu = ordinal_, .policy = std::string(policy), .green_lanes = scenario_.lanes}, tenants,
        warnings_);
  }

 private:
  const Scenario& scenario_;
  int ordinal_;
  PrimaryContext context_;
  ContextScope scope_{context_};
  std::deque<kernels::Workload> workloads_;
  std::vector<Duration> times_alone_;
  mutable Hosts hosts_;
  mutable std::set<std::string> warnings_;
};

}  // namespace

std::unique_ptr<Platform> make_card_platform(Scenario& scenario, const CardOptions& options) {
  return std::make_unique<CardPlatform>(scenario, options);
}

}  // namespace infill
