#include "planner/trials/sharing_simulator.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "base/units.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill {
namespace {

constexpr std::array percentages_to_try = {2, 3, 5, 7, 10, 14, 20, 25, 33, 40, 50, 65, 80};

// Adds up to `spare` to the percentages, in proportion to the weights.
void share_out(std::vector<int>& percentages, int spare, const std::vector<double>& weights) {
  const double sum = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size() && sum > 0; ++i)
    percentages[i] += static_cast<int>(spare * weights[i] / sum);
}

int left_over(const std::vector<int>& percentages) {
  return 100 - std::reduce(percentages.begin(), percentages.end());
}

}  // namespace

SharingSimulator::SharingSimulator(const CardModel& card, const TrialOptions& options)
    : card_(card), options_(options) {
  if (options.is_quick) return;
  // A few kinds of tenant make few sets, each of which can have a longer trial.
  const auto kinds = static_cast<double>(card.kinds());
  options_.effort *= std::max(0.6, 3 / kinds);
  if (kinds <= 3) return;
  TrialOptions quick = options;
  quick.effort = 0.12;
  quick.is_quick = true;
  quick_ = std::make_unique<SharingSimulator>(card, quick);
  quick_->thorough_ = this;
}

double SharingSimulator::load(const Replica& replica) const {
  const Need& one = need(replica);
  return spec(replica).arrivals
             ? options_.load * one.peak.rate * one.gpu_time.count() / replica.count
             : options_.least_share;
}

int SharingSimulator::least_percentage(const Replica& replica) const {
  // Batch work runs at least as fast as its part of the SMs, but for rounding and neighbours.
  constexpr double margin = 1.3;
  if (!spec(replica).arrivals && !spec(replica).has_target())
    return std::clamp(static_cast<int>(std::ceil(100 * margin * options_.least_share)), 2, 100);
  // These trials can be short, since each set that uses their result has one of its own.
  constexpr double effort = 0.2;
  const auto* const enough = std::ranges::partition_point(percentages_to_try, [&](int percentage) {
    return !run_cached({Sharing::sized_mps, nullptr, {replica}, {percentage}, effort}).works();
  });
  return enough == percentages_to_try.end() ? 100 : *enough;
}

PlannedGpu SharingSimulator::run(Sharing sharing, const ReplicaSet& replicas,
                                 const MigProfile* instance) const {
  // A lone program runs the same under MPS or the gate as without, so those modes use one cached
  // result.
  if (replicas.size() == 1 && sharing != Sharing::infill) sharing = Sharing::in_turn;
  std::string failure = memory_failure(
      sharing, replicas, (instance != nullptr ? instance->gpu : card_.scenario().gpu).memory);
  if (replicas.size() > max_mps_clients && Mode{.sharing = sharing}.uses_mps())
    failure = fmt::format("MPS takes at most {} clients", max_mps_clients);
  if (!failure.empty()) return {.failure = failure};
  if (sharing == Sharing::sized_mps) return run_sized(replicas);
  Setup setup{sharing, instance, replicas};
  if (sharing == Sharing::capped_mps)
    setup.percentages.assign(replicas.size(), mps_percentage(replicas.size()));
  return run_cached(std::move(setup));
}

std::string SharingSimulator::memory_failure(Sharing sharing, const ReplicaSet& replicas,
                                             Bytes memory) const {
  if (replicas.size() == 1 && memory == card_.scenario().gpu.memory) return {};
  if (memory == 0) return "the card's memory is unknown";
  Bytes total = 0;
  for (const Replica& replica : replicas) {
    const TenantSpec& tenant = spec(replica);
    total += tenant.memory;
    if (tenant.memory == 0)
      return fmt::format("the memory of {} is unknown", tenant_label(tenant.name));
    if (sharing == Sharing::capped_mps && tenant.memory > memory / std::ssize(replicas)) {
      return fmt::format("{} would be capped below the memory that it needs",
                         tenant_label(tenant.name));
    }
  }
  return total > memory ? "their memory would not fit" : "";
}

// Gives each replica the percentage that it needs alone, and shares out the rest. Batch work gets
// most of that if the others are still served.
PlannedGpu SharingSimulator::run_sized(const ReplicaSet& replicas) const {
  std::vector<int> least;
  std::vector<double> of_services;
  std::vector<double> of_batch;
  for (const Replica& replica : replicas) {
    const TenantSpec& tenant = spec(replica);
    const bool is_batch = !tenant.arrivals && !tenant.has_target();
    least.push_back(least_percentage(replica));
    of_services.push_back(is_batch ? 0 : least.back());
    of_batch.push_back(is_batch ? tenant.weight : 0);
  }
  if (left_over(least) < 0) return {.failure = "their parts of the SMs would not fit on one card"};
  const auto for_services = static_cast<int>(std::reduce(of_services.begin(), of_services.end()));
  PlannedGpu gpu;
  // Neighbours slow a service, so it first gets a quarter more than it needs alone.
  for (const int extra : {for_services / 4, 100}) {
    std::vector<int> percentages = least;
    share_out(percentages, std::min(extra, left_over(least)), of_services);
    share_out(percentages, left_over(percentages), of_batch);
    share_out(percentages, left_over(percentages), of_services);
    gpu = run_cached({Sharing::sized_mps, nullptr, replicas, percentages});
    if (gpu.works() || std::ranges::max(of_batch) == 0) break;
  }
  return gpu;
}

// Sets that differ only in which copies of a tenant they hold, or in which of its replicas, have
// one trial. It is made with the first copies and the first replicas.
PlannedGpu SharingSimulator::run_cached(Setup setup) const {
  if (setup.replicas.size() == 1 && thorough_ != this)
    return thorough_->run_cached(std::move(setup));
  const Setup asked = setup;
  std::vector<std::size_t> order(asked.replicas.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const Replica& replica = asked.replicas[i];
    return std::tuple(need(replica).kind, replica.count,
                      std::ranges::count(asked.replicas, replica.tenant, &Replica::tenant),
                      replica);
  });
  std::map<std::size_t, std::size_t> copies_used;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Replica& replica = asked.replicas[order[i]];
    const std::size_t kind = need(replica).kind;
    if (i > 0 && replica.tenant == asked.replicas[order[i - 1]].tenant) {
      setup.replicas[i] = setup.replicas[i - 1];
      ++setup.replicas[i].index;
    } else {
      setup.replicas[i] = {card_.copies(kind)[copies_used[kind]++], 0, replica.count};
    }
    if (!asked.percentages.empty()) setup.percentages[i] = asked.percentages[order[i]];
  }

  std::unique_lock lock(mutex_);
  CachedTrial& cached = cache_[setup];
  lock.unlock();
  std::call_once(cached.is_made, [&] { cached.result = run_trial(card_, setup, options_); });

  const TrialResult& result = cached.result;
  PlannedGpu gpu{result.outcomes};
  for (std::size_t i = 0; i < order.size(); ++i) gpu.tenants[i].replica = asked.replicas[order[i]];
  if (!result.flaw.empty()) {
    gpu.culprit = gpu.tenants[result.culprit].replica;
    gpu.failure = tenant_label(spec(*gpu.culprit).name) + " " + result.flaw;
  }
  std::ranges::sort(gpu.tenants, {}, &Outcome::replica);
  return gpu;
}

}  // namespace infill
