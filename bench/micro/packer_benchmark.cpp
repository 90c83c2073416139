// What a decision costs, and how fast the model runs. docs/policies.md has the callgrind command.

#include <benchmark/benchmark.h>

#include "model/model_device.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "test/support/allocation_count.hpp"
#include "test/support/predictions.hpp"

namespace infill {
namespace {

using namespace std::chrono_literals;

// Four tenants with targets and requests of 60 kernels, and four of batch work.
std::vector<TenantSpec> eight_tenants() {
  std::vector<TenantSpec> tenants;
  for (std::uint32_t i = 0; i < 4; ++i) {
    tenants.push_back(test::tenant_of(test::profile_of(test::shape(40 + (20 * i), 128), 5us, 60)));
    tenants.back().arrivals = {.rate = 500};
    tenants.back().p99 = Duration(1ms * (i + 1));
    tenants.push_back(
        test::tenant_of(test::profile_of(test::shape(20U << (3 * i), 256), 10us * (i + 1), 200)));
  }
  return tenants;
}

// A call that the dispatcher made.
struct Call {
  enum class Kind : std::uint8_t { update, decide, finished };

  Kind kind = Kind::decide;
  TenantId id = 0;
  Duration now{};
  TenantView view{};
};

class Tap final : public Policy {
 public:
  Tap(std::string_view policy, std::vector<Call>& calls)
      : policy_(make_policy(policy)), calls_(calls) {}

  [[nodiscard]] Duration piece_length() const noexcept override { return policy_->piece_length(); }
  std::vector<Lane> set_tenants(Tenants tenants, const Hardware& hardware) override {
    calls_.clear();
    return policy_->set_tenants(tenants, hardware);
  }
  void update(Tenants tenants, TenantId id) override {
    calls_.push_back({Call::Kind::update, id, {}, tenants[id]});
    policy_->update(tenants, id);
  }
  Decision decide(Tenants tenants, Duration now) override {
    calls_.push_back({Call::Kind::decide, 0, now});
    return policy_->decide(tenants, now);
  }
  void finished(TenantId id, Duration now) override {
    calls_.push_back({Call::Kind::finished, id, now});
    policy_->finished(id, now);
  }

 private:
  std::unique_ptr<Policy> policy_;
  std::vector<Call>& calls_;
};

// A policy is deterministic, so the calls of one run on the model can be made again without it.
struct Script {
  explicit Script(std::string_view policy) {
    const std::vector<TenantSpec> specs = eight_tenants();
    ModelDevice device(test::h100());
    Dispatcher dispatcher(device, std::make_unique<Tap>(policy, calls));
    std::vector<TenantConfig> config;
    std::vector<std::vector<Duration>> arrivals;
    for (const TenantSpec& spec : specs) {
      config.push_back(
          {spec.arrivals ? std::optional(std::get<Duration>(spec.p99)) : std::nullopt});
      arrivals.push_back(spec.arrivals ? arrival_times(*spec.arrivals, 1s, 1, config.size())
                                       : std::vector<Duration>());
    }
    hardware = device.hardware();
    make_policy(policy)->partition_sms(config, hardware);
    for (const TenantConfig& one : config) {
      device.open_lane(dispatcher.add_tenant(one), one.lane);
      views.push_back({one, true});
    }
    for (TenantId id = 0; id < specs.size(); ++id) {
      work.push_back(model_work(*specs[id].profile, LaunchMode::graph,
                                {dispatcher.piece_length(), config[id].lane.count})[0]);
    }
    std::vector<std::size_t> next(specs.size());
    for (Dispatcher::Completions ended; device.now() < 400ms; ended.clear()) {
      Duration limit = 1s;
      for (TenantId id = 0; id < specs.size(); ++id) {
        while (arrivals[id].empty() ? dispatcher.unfinished(id) < 2
                                    : arrivals[id][next[id]] <= device.now()) {
          dispatcher.submit(id, *work[id]);
          ++next[id];
        }
        if (!arrivals[id].empty()) limit = std::min(limit, arrivals[id][next[id]]);
      }
      dispatcher.dispatch();
      device.run_until(std::min(limit, dispatcher.retry_at()));
      dispatcher.collect(ended);
    }
  }

  std::vector<Call> calls;
  std::vector<TenantView> views;
  Hardware hardware;
  std::vector<std::shared_ptr<const ModelWork>> work;
};

// Returns the number of decisions. It stays a function of its own, for callgrind.
[[gnu::noinline]] std::int64_t replay(Policy& policy, std::span<const Call> calls,
                                      std::vector<TenantView>& views) {
  std::int64_t decisions = 0;
  for (const auto& [kind, id, now, view] : calls) {
    if (kind == Call::Kind::update) {
      views[id] = view;
      policy.update(views, id);
    } else if (kind == Call::Kind::finished) {
      policy.finished(id, now);
    } else {
      benchmark::DoNotOptimize(policy.decide(views, now));
      ++decisions;
    }
  }
  return decisions;
}

// Each with the updates and completions that lead to it. Allocations are those of the second half,
// when the queues have grown to their length.
void decisions(benchmark::State& state, std::string_view name) {
  const Script script(name);
  const std::span<const Call> calls = script.calls;
  std::int64_t count = 0;
  std::int64_t allocations = 0;
  while (state.KeepRunning()) {
    const std::unique_ptr<Policy> policy = make_policy(name);
    std::vector<TenantView> views = script.views;
    std::ignore = policy->set_tenants(views, script.hardware);
    count += replay(*policy, calls.first(calls.size() / 2), views);
    const std::int64_t before = test::allocations();
    count += replay(*policy, calls.subspan(calls.size() / 2), views);
    allocations += test::allocations() - before;
  }
  using benchmark::Counter;
  state.counters["decisions"] = static_cast<double>(count);
  state.counters["each"] = {static_cast<double>(count), Counter::kIsRate | Counter::kInvert};
  state.counters["allocations"] = static_cast<double>(allocations);
}

// The mix's kernels for each second of processor time, of which the runs alone take a part.
void prediction(benchmark::State& state) {
  const std::vector<TenantSpec> tenants = eight_tenants();
  std::int64_t kernels = 0;
  while (state.KeepRunning()) {
    const Report report = test::predict(tenants, state.range(0) * 1ms, {"infill"});
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      kernels += report.policies[0].tenants[i].completed * tenants[i].profile->launches();
    }
  }
  state.counters["kernels"] = {static_cast<double>(kernels), benchmark::Counter::kIsRate};
}

BENCHMARK(prediction)
    ->ArgName("ms")
    ->Arg(250)
    ->Arg(1000)
    ->Arg(4000)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace infill

int main(int argc, char** argv) {
  for (const std::string_view name : infill::policy_names()) {
    benchmark::RegisterBenchmark(("decisions/" + std::string(name)).c_str(), infill::decisions,
                                 name)
        ->Iterations(10)
        ->Unit(benchmark::kMillisecond);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
