#include "bench/card/executors.hpp"

#include <atomic>
#include <deque>
#include <future>
#include <mutex>

#include <fmt/format.h>

#include "bench/platform/polled_executor.hpp"
#include "kernels/launch/stopwatch.hpp"
#include "runtime/cuda/context.hpp"

namespace infill {
namespace {

// Warms the stream and any thread, and shows the packer any kernel that the profile lacks.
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

class ScheduledStage final : public PolledExecutor {
 public:
  ScheduledStage(const SchedulerOptions& chosen, std::span<const Player> players,
                 std::set<std::string>& warnings)
      : policy_(chosen.policy), scheduler_(chosen), warnings_(warnings) {
    std::vector<TenantOptions> options;
    for (const Player& player : players) options.push_back(player.options);
    for (const Tenant& tenant : scheduler_.add_tenants(options)) {
      const kernels::Workload* const workload = players[seats_.size()].workload;
      seats_.push_back({workload, tenant, workload->serve(tenant)});
    }
    // No request comes earlier, since CUPTI is not started once another tenant is serving.
    for (const Seat& seat : seats_) {
      for (int request = 0; request < warm_up_requests; ++request) seat.submit().wait();
      seat.workload->clear_output();
    }
  }

  [[nodiscard]] Duration held(std::size_t participant) const override {
    return std::chrono::round<Duration>(seats_[participant].tenant.stats().held_time);
  }

  void submit(std::size_t participant, std::size_t /*request*/) override {
    Seat& seat = seats_[participant];
    seat.tickets.push_back(seat.submit());
    seat.has_run = true;
  }

  void close() override {
    for (const Seat& seat : seats_) {
      for (const Ticket& ticket : seat.tickets) ticket.wait();
      if (seat.has_run) check_output(*seat.workload, seat.tenant.name(), policy_);
    }
    for (const std::string& warning : scheduler_.warnings()) warnings_.insert(warning);
  }

 private:
  struct Seat {
    const kernels::Workload* workload;
    Tenant tenant;
    std::function<Ticket()> submit;
    std::deque<Ticket> tickets{};
    bool has_run = false;
  };

  void poll(std::vector<End>& ended) override {
    for (std::size_t i = 0; i < seats_.size(); ++i) {
      for (auto& tickets = seats_[i].tickets; !tickets.empty() && tickets.front().done();
           tickets.pop_front()) {
        const RequestTimes times = tickets.front().wait();
        ended.push_back({i, since_start(times.started), since_start(times.finished)});
      }
    }
  }

  std::string policy_;
  Scheduler scheduler_;
  std::set<std::string>& warnings_;
  std::deque<Seat> seats_;
};

// A thread that launches a tenant's requests on a stream as they come, and polls for their ends.
class DirectTenant {
 public:
  DirectTenant(int ordinal, const Player& player)
      : workload_(*player.workload), name_(player.options.name) {
    for (int request = 0; request < warm_up_requests; ++request) workload_.launch(stream_.get());
    INFILL_CU(cuStreamSynchronize, stream_.get());
    workload_.clear_output();
    thread_ = std::async(std::launch::async, [this, ordinal] { run(ordinal); });
  }
  DirectTenant(const DirectTenant&) = delete;
  DirectTenant& operator=(const DirectTenant&) = delete;
  ~DirectTenant() { is_closed_ = true; }

  void submit() noexcept { ++submitted_; }

  /// @throws what ended the thread.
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
    std::deque<std::pair<OwnedEvent, RequestTimes>> flying;
    std::vector<OwnedEvent> spare;
    for (std::int64_t launched = 0; !is_closed_ || launched < submitted_ || !flying.empty();
         std::this_thread::yield()) {
      if (launched < submitted_) {
        ++launched;
        if (spare.empty()) spare.push_back(make_event());
        flying.emplace_back(std::move(spare.back()),
                            RequestTimes{.started = PolledExecutor::Clock::now()});
        spare.pop_back();
        workload_.launch(stream_.get());
        INFILL_CU(cuEventRecord, flying.back().first.get(), stream_.get());
      }
      for (; !flying.empty() && kernels::has_passed(flying.front().first.get());
           flying.pop_front()) {
        flying.front().second.finished = PolledExecutor::Clock::now();
        spare.push_back(std::move(flying.front().first));
        const std::scoped_lock lock(mutex_);
        ended_.push_back(flying.front().second);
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
  std::future<void> thread_;  // Last, since its destructor waits.
};

class DirectStage final : public PolledExecutor {
 public:
  DirectStage(int ordinal, std::span<const Player> players) {
    for (const Player& player : players) tenants_.emplace_back(ordinal, player);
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
                                             std::span<const Player> players,
                                             std::set<std::string>& warnings) {
  if (options.policy == direct) return std::make_unique<DirectStage>(options.gpu, players);
  return std::make_unique<ScheduledStage>(options, players, warnings);
}

}  // namespace infill
