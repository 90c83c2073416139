#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "base/units.hpp"
#include "bench/platform/platform.hpp"
#include "bench/platform/time_slices.hpp"
#include "runtime/dispatch/dispatcher.hpp"

namespace infill {
namespace {

using Requests = std::vector<std::shared_ptr<const ModelWork>>;

// Returns copies of the requests for a process under an MPS cap. Such a process sees fewer SMs, so
// none of its kernels can require more than it has.
std::shared_ptr<const Requests> capped(const Requests& requests) {
  auto copies = std::make_shared<Requests>();
  for (const auto& request : requests) {
    auto copy = std::make_shared<ModelWork>(*request);
    for (Demand& step : copy->steps) step.min_sms = 0;
    copies->push_back(std::move(copy));
  }
  return copies;
}

// Runs the real dispatcher and policy on the model, in virtual time.
class ModelExecutor final : public Executor {
 public:
  ModelExecutor(const GpuSpec& gpu, const Conditions& conditions, std::string_view policy)
      : device_(gpu, conditions), dispatcher_(device_, make_policy(policy)) {}

  void add_tenant(const TenantConfig& config) {
    device_.open_lane(dispatcher_.add_tenant(config), config.lane);
  }
  void add_work(std::shared_ptr<const Requests> requests) {
    requests_.push_back(std::move(requests));
  }

  [[nodiscard]] const Dispatcher& dispatcher() const { return dispatcher_; }
  [[nodiscard]] Duration now() const override { return device_.now(); }
  [[nodiscard]] Duration held(std::size_t participant) const override {
    return dispatcher_.tally(participant).held;
  }

  void watch(Interval window) override { device_.watch(window); }
  [[nodiscard]] std::span<const SmUse> watched() const override { return device_.watched(); }

  void submit(std::size_t participant, std::size_t request) override {
    dispatcher_.submit(participant, *requests_[participant]->at(request));
    dispatcher_.dispatch();
  }

  void advance(Duration limit, std::vector<End>& ended) override {
    completions_.clear();
    while (completions_.empty() && now() < limit) {
      device_.run_until(std::min(limit, dispatcher_.retry_at()));
      dispatcher_.collect(completions_);
      dispatcher_.dispatch();
    }
    for (const auto& done : completions_)
      ended.push_back({done.tenant, done.started.value_or(done.finished), done.finished});
  }

 private:
  ModelDevice device_;
  Dispatcher dispatcher_;
  std::vector<std::shared_ptr<const Requests>> requests_;
  std::vector<Dispatcher::Completion> completions_;
};

class ModelPlatform final : public Platform {
 public:
  ModelPlatform(const Scenario& scenario, const Conditions& conditions)
      : scenario_(scenario), conditions_(conditions) {
    for (const TenantSpec& tenant : scenario.tenants) uncut_.push_back(work_of(tenant, {}));
  }

  [[nodiscard]] std::string_view source() const override { return to_string(Source::predicted); }

  [[nodiscard]] std::vector<std::string> assumptions() const override {
    const Conditions& card = scenario_.calibration.conditions;
    std::vector<std::string> list = {
        "priority streams, on 32 connections",
        scenario_.calibration.source.empty()
            ? "host costs and interference that infill has not calibrated on a card"
            : fmt::format("host costs and interference from a device file ({})",
                          scenario_.calibration.source)};
    if (has_slices_) list.push_back(describe_time_slices(conditions_.costs));
    if (std::ranges::count(scenario_.tenants, LaunchMode::graph, &TenantSpec::launch_mode) > 0) {
      list.emplace_back("requests captured as graphs, and cut where no kernels overlapped");
    }
    if (has_lanes_) {
      list.emplace_back(
          "green contexts, each with its own waiting line, that `infill doctor` has proved for "
          "library work");
    }
    if (conditions_.profile_error != 0) {
      list.push_back(fmt::format("true times and curves {:+.0f}% off the packer's profiles",
                                 100 * conditions_.profile_error));
    }
    if (conditions_.interference != card.interference) {
      list.push_back(fmt::format("interference {} times the model's", conditions_.interference));
    }
    if (const Duration delay = conditions_.costs.completion_delay;
        delay != card.costs.completion_delay) {
      list.push_back("completions noticed after " + format_time(delay));
    }
    return list;
  }

  [[nodiscard]] Hardware hardware() const override { return ModelDevice(scenario_.gpu).hardware(); }
  [[nodiscard]] bool is_concurrent() const override { return true; }

  [[nodiscard]] Duration time_alone(std::size_t tenant, std::size_t request) const override {
    return uncut_[tenant]->at(request)->time_alone;
  }

  [[nodiscard]] std::unique_ptr<Executor> open(
      std::string_view policy, std::span<const Participant> participants) const override {
    if (policy == time_slicing) {
      has_slices_ = true;
      return model_time_slices(*this, participants, conditions_.costs);
    }
    // The model charges for driver calls but not for the dispatcher's own time, so `direct` runs as
    // the `streams` policy.
    auto executor = std::make_unique<ModelExecutor>(scenario_.gpu, conditions_,
                                                    policy == direct ? "streams" : policy);
    std::vector<TenantConfig> configs = tenant_configs_of(scenario_, participants);
    if (scenario_.lanes != GreenLanes::off) executor->dispatcher().partition_sms(configs);
    for (const TenantConfig& config : configs) executor->add_tenant(config);
    for (std::size_t i = 0; i < configs.size(); ++i) {
      if (participants[i].cap.count > 0) {
        executor->add_work(capped(*uncut_[participants[i].tenant]));
        continue;
      }
      if (configs[i].lane.count > 0) has_lanes_ = true;
      executor->add_work(work_of(scenario_.tenants[participants[i].tenant],
                                 {executor->dispatcher().piece_length(), configs[i].lane.count}));
    }
    return executor;
  }

 private:
  // Returns the tenant's requests as work for the model. The result is cached while it is in use,
  // so that copies of a tenant and concurrent runs share it.
  std::shared_ptr<const Requests> work_of(const TenantSpec& tenant,
                                          const CutOptions& cut_options) const {
    const LaunchMode mode = tenant.launch_mode();
    const std::scoped_lock lock(mutex_);
    auto& kept =
        work_[{tenant.profile.get(), mode, mode == LaunchMode::graph ? cut_options : CutOptions{}}];
    std::shared_ptr<const Requests> work = kept.lock();
    if (!work)
      kept = work =
          std::make_shared<Requests>(model_work(*tenant.profile, mode, cut_options, conditions_));
    return work;
  }

  const Scenario& scenario_;
  Conditions conditions_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<const Profile*, LaunchMode, CutOptions>,
                   std::weak_ptr<const Requests>>
      work_;
  mutable std::atomic<bool> has_lanes_ = false;
  mutable std::atomic<bool> has_slices_ = false;
  std::vector<std::shared_ptr<const Requests>> uncut_;
};

}  // namespace

std::unique_ptr<Platform> make_model_platform(const Scenario& scenario,
                                              const Conditions& conditions) {
  return std::make_unique<ModelPlatform>(scenario, conditions);
}

}  // namespace infill
