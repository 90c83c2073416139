#include "kernels/probes/beside.hpp"

#include <atomic>
#include <future>
#include <numeric>
#include <random>

#include "runtime/sweep/stopwatch.hpp"

namespace infill::probes {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A series ends after this many requests or this long, whichever comes first.
constexpr std::size_t most_round_trips = 200;
constexpr Duration longest_series = 150ms;

// The neighbour's stream runs dry only between batches, which are at least this long.
constexpr Duration shortest_batch = 20ms;

// Polls the stream itself, because an event would belong to only one context.
void poll_until_idle(CUstream stream) {
  CUresult result = CUDA_ERROR_NOT_READY;
  while (result == CUDA_ERROR_NOT_READY) result = driver().cuStreamQuery(stream);
  check_cuda(result, "cuStreamQuery");
}

Duration time_batch(const StreamWork& work, int requests) {
  return time_of([&] {
    for (int i = 0; i < requests; ++i) work.enqueue();
    wait_for(work.stream);
  });
}

}  // namespace

OwnedGraphExec capture_repeated(CUstream stream, const KernelLaunch& kernel, int count) {
  return capture(stream, [&] {
    for (int i = 0; i < count; ++i) launch_kernel(kernel, stream);
  });
}

Json time_round_trips(const StreamWork& work) {
  std::ignore = time_batch(work, 1);
  std::minstd_rand random;
  std::vector<Duration> times;
  for (const auto end = Clock::now() + longest_series;
       times.size() < most_round_trips && (times.size() < 3 || Clock::now() < end);) {
    // Without a random pause, each request would meet a neighbour's kernel at the same point.
    for (const auto start = Clock::now() + (random() % 200 * 1us); Clock::now() < start;) {
    }
    times.push_back(time_of([&] {
      work.enqueue();
      poll_until_idle(work.stream);
    }));
  }
  std::ranges::sort(times);
  return {{"requests", times.size()},
          {"mean_us", us(std::reduce(times.begin(), times.end()) / std::ssize(times))},
          {"p50_us", us(times[times.size() / 2])},
          {"max_us", us(times.back())}};
}

Json time_beside(const ProbeContext& context, const StreamWork& work, const StreamWork& neighbour) {
  // Run both once on the idle card, where loading their kernels stalls nothing.
  for (const StreamWork* each : {&work, &neighbour}) std::ignore = time_batch(*each, 1);
  const Duration one = std::max<Duration>(time_batch(neighbour, 1), 10us);
  const int batch = static_cast<int>(shortest_batch / one) + 1;

  std::atomic<bool> has_started = false;
  std::atomic<bool> should_stop = false;
  auto neighbours_time = std::async(std::launch::async, [&] {
    const ContextScope scope(context.primary());
    Duration total{};
    int requests = 0;
    neighbour.enqueue();
    for (has_started = true; requests == 0 || !should_stop; requests += batch)
      total += time_batch(neighbour, batch);
    return total / requests;
  });
  while (!has_started && neighbours_time.wait_for(0s) != std::future_status::ready) {
  }
  Json times;
  try {
    times = time_round_trips(work);
  } catch (...) {
    should_stop = true;
    throw;
  }
  should_stop = true;
  times["neighbour_us"] = us(neighbours_time.get());
  return times;
}

}  // namespace infill::probes
