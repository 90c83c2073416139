#include <algorithm>
#include <atomic>
#include <deque>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "bench/platform/gated_processes.hpp"
#include "bench/platform/platform.hpp"
#include "bench/platform/time_slices.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "runtime/dispatch/dispatcher.hpp"
#include "runtime/dispatch/lane_reviews.hpp"

namespace infill {
namespace {

// A tenant's guessed bottlenecks are worth a second run from this share of its kernel time.
constexpr double much_guessed = 0.1;

// The assumed time for which the runtime builds a new lane and its graphs, while tenants run on.
constexpr Duration lane_build_time = std::chrono::milliseconds(20);

// Holds each tenant's replay. Copies of a tenant share one.
using Replays = std::vector<std::shared_ptr<const Replay>>;

// Runs the real dispatcher and policy on the model, in virtual time.
class ModelExecutor final : public Executor {
 public:
  ModelExecutor(const GpuSpec& gpu, const Conditions& conditions, std::string_view policy)
      : conditions_(conditions),
        device_(gpu, conditions),
        dispatcher_(device_, make_policy(policy)) {
    device_.on_lane_moved = [this](TenantId id, SmSpan sms) {
      lanes_[id] = sms;
      tenants_[id].cut_for_lane(sms.count);
    };
  }

  // Adds the tenants, and gives them the lanes that the runtime has once all have joined.
  void join(std::span<const Participant> participants, std::vector<TenantConfig> configs,
            const Replays& replays, bool has_lanes) {
    std::optional<Duration> tightest;
    for (TenantConfig& config : configs) {
      if (config.target) tightest = std::min(tightest.value_or(Duration::max()), *config.target);
      config.keeps_to_lane = config.lane.count > 0 || dispatcher_.keeps_to_lanes();
      device_.open_lane(dispatcher_.add_tenant(config), config.lane);
      lanes_.push_back(config.lane);
    }
    for (const Participant& who : participants) {
      const bool is_capped = who.cap.count > 0;
      tenants_.emplace_back(*replays[who.tenant],
                            is_capped ? CutOptions{} : CutOptions{dispatcher_.piece_length()},
                            conditions_, is_capped);
      if (!is_capped)
        tenants_.back().set_range_length(
            range_length(who.target, tightest, dispatcher_.piece_length()));
      applicants_.push_back({.config = configs[subjects_.size()]});
      subjects_.push_back(who.tenant);
    }
    planned_ = lanes_;
    if (!has_lanes) return;
    reviews_.restart(now());
    plan_lanes();
    move_lanes();
  }

  [[nodiscard]] int lane_sms(std::size_t participant) const override {
    return lanes_[participant].count;
  }

  void seed(std::uint64_t seed) override {
    for (TenantId id = 0; id < subjects_.size(); ++id) device_.seed(id, seed, subjects_[id]);
  }

  [[nodiscard]] Duration now() const override { return device_.now(); }
  [[nodiscard]] Duration held(std::size_t participant) const override {
    return dispatcher_.tally(participant).held;
  }

  [[nodiscard]] std::optional<double> off_lane_share(std::size_t participant) const override {
    const Dispatcher::Tally tally = dispatcher_.tally(participant);
    if (lane_sms(participant) == 0 || !applicants_[participant].config.keeps_to_lane ||
        tally.running == Duration{})
      return std::nullopt;
    return 1 - (Micros(tally.running_narrow) / tally.running);
  }

  void watch(Interval window) override { device_.watch(window); }
  [[nodiscard]] std::span<const SmUse> watched() const override { return device_.watched(); }

  void submit(std::size_t participant, std::size_t request) override {
    ++unfinished_;
    dispatcher_.submit(participant, tenants_[participant].describe(request));
    dispatcher_.dispatch();
  }

  void advance(Duration limit, std::vector<End>& ended) override {
    completions_.clear();
    while (completions_.empty() && now() < limit) {
      // While no request comes, a review finds what the last one did, so none is made.
      const bool is_idle = unfinished_ == 0 && now() > idle_since_ + LaneReviews::longest_interval;
      const Duration review = is_idle ? Duration::max() : reviews_.due_at();
      device_.run_until(std::min({limit, dispatcher_.retry_at(), review, built_at_}));
      if (now() >= built_at_) move_lanes();
      if (reviews_.take_due(now())) plan_lanes();
      dispatcher_.collect(completions_);
      dispatcher_.dispatch();
    }
    for (const auto& done : completions_) {
      ended.push_back({done.tenant, done.started.value_or(done.finished), done.finished});
      tenants_[done.tenant].release();
      --unfinished_;
      idle_since_ = now();
    }
  }

 private:
  void plan_lanes() {
    for (TenantId id = 0; id < applicants_.size(); ++id) {
      applicants_[id].standing = dispatcher_.standing(id);
      applicants_[id].work = tenants_[id].typical_work();
    }
    planned_ = dispatcher_.plan_lanes(applicants_);
    built_at_ = now() + lane_build_time;
  }

  void move_lanes() {
    built_at_ = Duration::max();
    for (TenantId id = 0; id < lanes_.size(); ++id) {
      if (planned_[id] != lanes_[id]) dispatcher_.move_lane(id, planned_[id]);
    }
  }

  Conditions conditions_;
  std::vector<Applicant> applicants_;
  std::vector<SmSpan> lanes_;
  std::vector<SmSpan> planned_;
  Duration built_at_ = Duration::max();  // When the planned lanes are ready for use.
  LaneReviews reviews_;
  std::int64_t unfinished_ = 0;
  Duration idle_since_{};
  std::deque<ModelTenant> tenants_;
  std::vector<std::size_t> subjects_;  // Each tenant's index in the scenario.
  ModelDevice device_;
  Dispatcher dispatcher_;
  std::vector<Dispatcher::Completion> completions_;
};

// Holds the tenants' replays as infill launches them, and as their own programs do.
struct AllReplays {
  Replays scheduled;
  Replays unmodified;
};

AllReplays replays_of(const Scenario& scenario, const Conditions& conditions) {
  std::map<std::pair<const Profile*, LaunchMode>, std::shared_ptr<const Replay>> made;
  const auto replay_of = [&](const TenantSpec& tenant, LaunchMode mode) {
    auto& replay = made[{tenant.profile.get(), mode}];
    if (!replay) replay = std::make_shared<Replay>(*tenant.profile, mode, conditions.costs);
    return replay;
  };
  AllReplays all;
  for (const TenantSpec& tenant : scenario.tenants) {
    all.unmodified.push_back(replay_of(tenant, tenant.unmodified_launch_mode()));
    // Separate processes are always unmodified, whichever policy stands for their way of sharing.
    all.scheduled.push_back(conditions.launcher == Launcher::processes
                                ? all.unmodified.back()
                                : replay_of(tenant, tenant.launch_mode()));
  }
  return all;
}

// Returns the policy by which the model runs `name`.
std::string policy_for(std::string_view name, std::span<const Participant> participants) {
  if (is_policy(name)) return std::string(name);
  if (name != mps_priorities) return "streams";
  std::set<Duration> targets;
  for (const Participant& who : participants) {
    if (who.target) targets.insert(*who.target);
  }
  std::vector<int> classes(targets.size(), 1);
  classes.push_back(0);
  return "priority:classes=" + list_text(classes);
}

class ModelPlatform final : public Platform {
 public:
  ModelPlatform(const Scenario& scenario, const Conditions& conditions, AllReplays replays)
      : scenario_(scenario), conditions_(conditions), replays_(std::move(replays)) {}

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
    if (has_gate_) list.push_back(describe_gate());
    if (has_mps_) list.emplace_back("that MPS clients overlap as streams do");
    if (std::ranges::count(scenario_.tenants, LaunchMode::graph, &TenantSpec::launch_mode) > 0) {
      list.emplace_back("requests captured as graphs, and cut where no kernels overlapped");
    }
    if (has_unmodified_ && replays_.scheduled != replays_.unmodified) {
      list.emplace_back(
          "that `direct` and separate processes capture nothing, and so keep the recorded host "
          "gaps");
    }
    if (std::ranges::count(scenario_.tenants, LaunchMode::recorded, &TenantSpec::launch_mode) > 1) {
      list.emplace_back(
          "threads that share the driver's lock and Python's for half of the host's time");
    }
    if (has_lanes_) {
      list.push_back(
          fmt::format("green contexts that `infill doctor` has proved for library work, and that "
                      "{} the primary "
                      "context",
                      conditions_.lanes_hold_primary == true ? "hold up" : "do not hold up"));
    }
    list.push_back(
        fmt::format("noise of {:.0f}% on each launch, and an error in each predicted curve",
                    100 * conditions_.time_noise));
    list.emplace_back(conditions_.is_profiled ? "tenants that each join with a profile"
                                              : "tenants that join without profiles");
    std::vector<std::string> single;
    for (const TenantSpec* tenant : scenario_.distinct_workloads()) {
      if (tenant->recipe == nullptr && is_single_pass(*tenant->profile))
        single.push_back(printable(tenant->name, 40));
    }
    if (!single.empty()) {
      list.push_back(
          fmt::format("that a single recorded pass is typical of {}", fmt::join(single, ", ")));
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

  [[nodiscard]] std::vector<WhatIf> what_ifs() const override {
    std::vector<WhatIf> list;
    const auto add = [&](const char* name, const char* supposition, auto change) {
      Conditions changed = conditions_;
      change(changed);
      list.push_back(
          {name, supposition, std::make_shared<ModelPlatform>(scenario_, changed, replays_)});
    };
    if (has_lanes_ && !conditions_.lanes_hold_primary) {
      add("lanes_hold_primary", "green lanes hold up the primary context",
          [](Conditions& changed) { changed.lanes_hold_primary = true; });
    }
    const auto is_guessed = [](const TenantSpec* tenant) {
      return guessed_share(*tenant->profile) >= much_guessed;
    };
    if (scenario_.tenants.size() > 1 &&
        std::ranges::any_of(scenario_.distinct_workloads(), is_guessed)) {
      add("guessed_kernels_wait", "the kernels of unknown name only wait",
          [](Conditions& changed) { changed.guessed_kernels_wait = true; });
    }
    return list;
  }

  [[nodiscard]] Hardware hardware() const override { return ModelDevice(scenario_.gpu).hardware(); }
  [[nodiscard]] bool is_concurrent() const override { return true; }

  [[nodiscard]] Duration time_alone(std::size_t tenant, std::size_t request) const override {
    return replays_.scheduled[tenant]->requests().at(request).time_alone;
  }

  [[nodiscard]] std::unique_ptr<Executor> open(
      std::string_view policy, std::span<const Participant> participants) const override {
    if (!is_policy(policy)) has_unmodified_ = true;
    if (takes_turns(policy)) {
      has_slices_ = true;
      std::vector<const Replay*> replays;
      for (const Participant& who : participants)
        replays.push_back(replays_.unmodified[who.tenant].get());
      if (policy == time_slicing) return model_time_slices(participants, replays, conditions_);
      has_gate_ = true;
      return model_gate(scenario_, participants, replays, conditions_);
    }
    // `direct` and MPS launch as one of the policies does, but without the scheduler's costs.
    Conditions conditions = conditions_;
    if (policy == direct) conditions.launcher = Launcher::threads;
    if (uses_mps(policy)) {
      conditions.launcher = Launcher::processes;
      has_mps_ = true;
    }
    auto executor = std::make_unique<ModelExecutor>(scenario_.gpu, conditions,
                                                    policy_for(policy, participants));
    executor->join(participants, tenant_configs_of(scenario_, participants),
                   is_policy(policy) ? replays_.scheduled : replays_.unmodified,
                   scenario_.lanes != GreenLanes::off);
    for (std::size_t i = 0; const Participant& who : participants) {
      if (executor->lane_sms(i++) > 0 && who.cap.count == 0) has_lanes_ = true;
    }
    return executor;
  }

 private:
  const Scenario& scenario_;
  Conditions conditions_;
  AllReplays replays_;
  mutable std::atomic<bool> has_lanes_ = false;
  mutable std::atomic<bool> has_slices_ = false;
  mutable std::atomic<bool> has_gate_ = false;
  mutable std::atomic<bool> has_mps_ = false;
  mutable std::atomic<bool> has_unmodified_ = false;
};

}  // namespace

std::unique_ptr<Platform> make_model_platform(const Scenario& scenario,
                                              const Conditions& conditions) {
  return std::make_unique<ModelPlatform>(scenario, conditions, replays_of(scenario, conditions));
}

}  // namespace infill
