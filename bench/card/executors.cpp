#include "bench/card/executors.hpp"

#include <atomic>
#include <deque>
#include <future>
#include <mutex>

#include <fmt/format.h>

#include "bench/platform/polled_executor.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill {
namespace {

// Each tenant first runs this many requests. They warm up its stream and its thread, if it has one,
// and let the packer time the kernels that the profile lacks.
constexpr int warm_up_requests = 3;

void check_output(const kernels::Workload& workload, std::string_view tenant,
                  std::string_view policy) {
  if (!workload.has_output()) return;
  if (const std::size_t wrong = workload.wrong_values(); wrong > 0) {
    throw Error(
        fmt::format("under {}, {} of tenant \"{}\"'s output values differ from its run alone",
                    policy, wrong, tenant));
  }
}

// Runs the tenants through a `Scheduler`.
class ScheduledExecutor final : public PolledExecutor {
 public:
  ScheduledExecutor(const SchedulerOptions& chosen, std::span<const CardTenant> tenants,
                    std::set<std::string>& warnings)
      : policy_(chosen.policy), scheduler_(chosen), warnings_(warnings) {
    std::vector<TenantOptions> options;
    for (const CardTenant& tenant : tenants) options.push_back(tenant.options);
    for (const Tenant& handle : scheduler_.add_tenants(options)) {
      const kernels::Workload* const workload = tenants[tenants_.size()].workload;
      tenants_.push_back({workload, handle, workload->serve(handle)});
    }
    // Requests start only after every tenant has been set up, because CUPTI is not started once
    // another tenant is serving.
    for (const ScheduledTenant& tenant : tenants_) {
      for (int request = 0; request < warm_up_requests; ++request) tenant.submit().wait();
      tenant.workload->clear_output();
    }
  }

  [[nodiscard]] Duration held(std::size_t participant) const override {
    return std::chrono::round<Duration>(tenants_[participant].handle.stats().held_time);
  }

  [[nodiscard]] int lane_sms(std::size_t participant) const override {
    return tenants_[participant].handle.stats().lane.sms_granted;
  }

  void submit(std::size_t participant, std::size_t /*request*/) override {
    ScheduledTenant& tenant = tenants_[participant];
    tenant.tickets.push_back(tenant.submit());
    tenant.has_run = true;
  }

  void close() override {
    for (const ScheduledTenant& tenant : tenants_) {
      for (const Ticket& ticket : tenant.tickets) ticket.wait();
      if (tenant.has_run) check_output(*tenant.workload, tenant.handle.name(), policy_);
    }
    for (const std::string& warning : scheduler_.warnings()) warnings_.insert(warning);
  }

 private:
  struct ScheduledTenant {
    const kernels::Workload* workload;
    Tenant handle;
    std::function<Ticket()> submit;
    std::deque<Ticket> tickets{};
    bool has_run = false;
  };

  void poll(std::vector<End>& ended) override {
    for (std::size_t i = 0; i < tenants_.size(); ++i) {
      for (auto& tickets = tenants_[i].tickets; !tickets.empty() && tickets.front().done();
           tickets.pop_front()) {
        const RequestTimes times = tickets.front().wait();
        ended.push_back({i, since_start(times.started), since_start(times.finished)});
      }
    }
  }

  std::string policy_;
  Scheduler scheduler_;
  std::set<std::string>& warnings_;
  std::deque<ScheduledTenant> tenants_;
};

// A `DirectTenant` owns a thread that launches one tenant's requests on a stream as they arrive,
// and polls for their ends.
class DirectTenant {
 public:
  DirectTenant(int ordinal, const CardTenant& tenant)
      : workload_(*tenant.workload), name_(tenant.options.name) {
    for (int request = 0; request < warm_up_requests; ++request) workload_.launch(stream_.get());
    INFILL_CU(cuStreamSynchronize, stream_.get());
    workload_.clear_output();
    thread_ = std::async(std::launch::async, [this, ordinal] { run(ordinal); });
  }
  DirectTenant(const DirectTenant&) = delete;
  DirectTenant& operator=(const DirectTenant&) = delete;
  ~DirectTenant() { is_closed_ = true; }

  void submit() noexcept { ++submitted_; }

  /// Returns the requests that have ended since the last call, and rethrows any exception that
  /// ended the thread.
  [[nodiscard]] std::vector<RequestTimes> take_ended() {
    if (thread_.valid() && thread_.wait_for(Duration{}) == std::future_status::ready) thread_.get();
    const std::scoped_lock lock(mutex_);
    return std::exchange(ended_, {});
  }

  void close() {
    is_closed_ = true;
    thread_.get();
    if (submitted_ > 0) check_output(workload_, name_, direct);
  }

 private:
  void run(int ordinal) {
    const PrimaryContext context(ordinal);
    const ContextScope scope(context);
    std::deque<std::pair<OwnedEvent, RequestTimes>> in_flight;
    std::vector<OwnedEvent> spare;
    for (std::int64_t launched = 0; !is_closed_ || launched < submitted_ || !in_flight.empty();
         std::this_thread::yield()) {
      if (launched < submitted_) {
        ++launched;
        if (spare.empty()) spare.push_back(make_event());
        in_flight.emplace_back(std::move(spare.back()),
                               RequestTimes{.started = PolledExecutor::Clock::now()});
        spare.pop_back();
        workload_.launch(stream_.get());
        INFILL_CU(cuEventRecord, in_flight.back().first.get(), stream_.get());
      }
      for (; !in_flight.empty() && has_passed(in_flight.front().first.get());
           in_flight.pop_front()) {
        in_flight.front().second.finished = PolledExecutor::Clock::now();
        spare.push_back(std::move(in_flight.front().first));
        const std::scoped_lock lock(mutex_);
        ended_.push_back(in_flight.front().second);
      }
    }
  }

  const kernels::Workload& workload_;
  std::string name_;
  OwnedStream stream_ = make_stream();
  std::atomic<std::int64_t> submitted_ = 0;
  std::atomic<bool> is_closed_ = false;
  std::mutex mutex_;
  std::vector<RequestTimes> ended_;
  // This member must come last, because its destructor waits for the thread.
  std::future<void> thread_;
};

// Runs each tenant on its own thread and stream, without a scheduler.
class DirectExecutor final : public PolledExecutor {
 public:
  DirectExecutor(int ordinal, std::span<const CardTenant> tenants) {
    for (const CardTenant& tenant : tenants) tenants_.emplace_back(ordinal, tenant);
  }

  void submit(std::size_t participant, std::size_t /*request*/) override {
    tenants_[participant].submit();
  }

  void close() override {
    for (DirectTenant& tenant : tenants_) tenant.close();
  }

 private:
  void poll(std::vector<End>& ended) override {
    for (std::size_t i = 0; i < tenants_.size(); ++i) {
      for (const RequestTimes& times : tenants_[i].take_ended()) {
        ended.push_back({i, since_start(times.started), since_start(times.finished)});
      }
    }
  }

  std::deque<DirectTenant> tenants_;
};

}  // namespace

std::unique_ptr<Executor> open_card_executor(const SchedulerOptions& options,
                                             std::span<const CardTenant> tenants,
                                             std::set<std::string>& warnings) {
  if (options.policy == direct) return std::make_unique<DirectExecutor>(options.gpu, tenants);
  return std::make_unique<ScheduledExecutor>(options, tenants, warnings);
}

}  // namespace infill
