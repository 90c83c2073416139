#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace infill {

[[nodiscard]] inline std::size_t core_count() noexcept {
  return std::max(1U, std::thread::hardware_concurrency());
}

/// Returns the results of `work(0)` to `work(count - 1)`, computed on up to `threads` threads. With
/// one thread, the calls are made in order.
template <class Work>
auto parallel_map(std::size_t count, std::size_t threads, Work work)
    -> std::vector<decltype(work(0))> {
  std::vector<decltype(work(0))> results(count);
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t i = next++; i < count; i = next++) results[i] = work(i);
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min(count, threads))
    workers.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& worker : workers) worker.get();
  return results;
}

}  // namespace infill
