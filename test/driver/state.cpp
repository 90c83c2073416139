#include "test/driver/state.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <utility>

namespace infill::test_driver {

int setting(const char* variable, int otherwise) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::stoi(value) : otherwise;
}

bool is_lenient() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  static const bool is_tenant = std::getenv("INFILL_TENANT") != nullptr;
  static const bool answer = setting("TEST_DRIVER_LENIENT", is_tenant ? 1 : 0) != 0;
  return answer;
}

State& state() {
  static auto* const instance = new State;
  return *instance;
}

std::mutex& state_mutex() {
  static auto* const instance = new std::mutex;
  return *instance;
}

std::condition_variable_any& released() {
  static auto* const instance = new std::condition_variable_any;
  return *instance;
}

ThreadState& this_thread() {
  thread_local ThreadState instance;
  return instance;
}

namespace {

thread_local bool inside_driver = false;
bool is_forked_child = false;

struct Entry {
  Entry() { inside_driver = true; }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { inside_driver = false; }

  std::scoped_lock<std::mutex> lock{state_mutex()};
};

void inject_failure(std::string_view function) {
  auto& failures = state().failures;
  for (const std::string_view name : {function, std::string_view()}) {
    const auto failure = failures.find(name);
    if (failure != failures.end() && failure->second.first-- == 0) {
      throw Refusal{failures.extract(failure).mapped().second};
    }
  }
}

}  // namespace

CUcontext current_context() {
  const auto& stack = this_thread().contexts;
  require(!stack.empty() && state().contexts.contains(stack.back()), CUDA_ERROR_INVALID_CONTEXT,
          "no context is current");
  return stack.back();
}

void refuse_calls_in_children() {
  ::pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
}

CUresult run_call(const char* function, Needs needs, const std::function<void()>& body) {
  if (is_forked_child) {  // The lock may belong to a thread that the child does not have.
    std::cerr << "test driver: violation: " << function << ": CUDA does not survive a fork\n";
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  const Entry entry;
  State& s = state();
  while (s.is_loading) released().wait(state_mutex());
  ++s.counts.calls;
  try {
    const bool always_acts = needs >= Needs::teardown;
    if (!always_acts) inject_failure(function);
    require(needs == Needs::nothing || s.initialised, CUDA_ERROR_NOT_INITIALIZED, nullptr);
    const bool needs_context = needs == Needs::context || needs == Needs::teardown;
    if (needs_context) std::ignore = current_context();
    require(needs != Needs::context || s.sticky == CUDA_SUCCESS, s.sticky, nullptr);
    body();
    if (always_acts) inject_failure(function);
    return needs_context ? s.sticky : CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    if (refusal.reason != nullptr) {
      s.violations.push_back(std::string(function) + ": " + refusal.reason);
      std::cerr << "test driver: violation: " << s.violations.back() << '\n';
    }
    return refusal.result;
  }
}

void require_no_capture() {
  const CUstreamCaptureMode mode = this_thread().capture_mode;
  if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (auto& [handle, stream] : state().streams) {
    auto& capture = stream.capture;
    if (!capture) continue;
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    capture->ruined |= forbids;
    require(!forbids, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "it ruins a capture");
  }
}

CUfunction define_kernel(Kernel kernel) {
  const std::scoped_lock lock(state_mutex());
  auto* const function = state().new_handle<CUfunction>();
  state().functions[function] = {.kernel = std::move(kernel)};
  return function;
}

void hold(const std::string& name) {
  const std::scoped_lock lock(state_mutex());
  state().held.insert(name);
}

void release(const std::string& name) {
  const std::scoped_lock lock(state_mutex());
  state().held.erase(name);
  released().notify_all();
}

void release_all() {
  const std::scoped_lock lock(state_mutex());
  state().held.clear();
  state().blocking.clear();
  released().notify_all();
}

void block_launches(const std::string& name) {
  const std::scoped_lock lock(state_mutex());
  state().blocking.insert(name);
}

int blocked_launches() {
  const std::scoped_lock lock(state_mutex());
  return state().blocked_launches;
}

void fail_call(const std::string& function, CUresult error, int skip) {
  const std::scoped_lock lock(state_mutex());
  state().failures[function] = {skip, error};
}

void fail_any_call(CUresult error, int skip) { fail_call("", error, skip); }

std::size_t pending_failures() {
  const std::scoped_lock lock(state_mutex());
  return state().failures.size();
}

void set_instant(bool is_instant) {
  const std::scoped_lock lock(state_mutex());
  state().is_instant = is_instant;
}

void set_launch_latency(std::chrono::nanoseconds latency) {
  const std::scoped_lock lock(state_mutex());
  state().launch_latency = latency;
}

void set_lazy_load_stalls(bool stalls) {
  const std::scoped_lock lock(state_mutex());
  state().lazy_load_stalls = stalls;
}

void set_default_stream(CUstream stream) {
  const std::scoped_lock lock(state_mutex());
  State& s = state();
  s.default_streams[s.contexts.at(s.streams.at(stream).context).device] = stream;
}

void set_device_count(int count) {
  const std::scoped_lock lock(state_mutex());
  state().devices = count;
}

void withhold_sms(int count) {
  const std::scoped_lock lock(state_mutex());
  state().withheld_sms = count;
}

Counts counts() {
  const std::scoped_lock lock(state_mutex());
  return state().counts;
}

bool is_released() {
  const std::scoped_lock lock(state_mutex());
  return state().contexts.empty();
}

bool is_inside() noexcept { return inside_driver; }

void fault_in(const std::string& name, CUresult error) {
  const std::scoped_lock lock(state_mutex());
  state().faults[name] = error;
}

std::vector<Launch> launches() {
  const std::scoped_lock lock(state_mutex());
  if (state().has_dropped_launches)
    throw std::length_error("there were more launches than TEST_DRIVER_LOG. Use `observe`");
  return state().launches;
}

void observe(std::function<void(const Launch&, std::uint64_t, std::uint64_t)> observer) {
  const std::scoped_lock lock(state_mutex());
  state().observer = std::move(observer);
}

std::vector<Launch> unfinished_launches() {
  const std::scoped_lock lock(state_mutex());
  std::vector<Launch> unfinished;
  for (const auto& [handle, stream] : state().streams) {
    for (const Operation& operation : stream.queue) {
      if (operation.launch) unfinished.push_back(*operation.launch);
    }
  }
  return unfinished;
}

void observe_waits(std::function<void(const std::string&, std::uint32_t)> observer) {
  const std::scoped_lock lock(state_mutex());
  state().wait_observer = std::move(observer);
}

void note_wait(const char* function) {
  if (state().wait_observer) state().wait_observer(function, ++state().correlations);
}

std::vector<std::string> take_violations() {
  const std::scoped_lock lock(state_mutex());
  return std::exchange(state().violations, {});
}

std::vector<std::string> reset(std::uint64_t seed) {
  const std::scoped_lock lock(state_mutex());
  State& s = state();
  std::vector<std::string> alive;
  for (const auto& [what, count] : std::initializer_list<std::pair<const char*, std::size_t>>{
           {"contexts", s.contexts.size()},
           {"contexts on this thread's stack", this_thread().contexts.size()},
           {"streams",
            static_cast<std::size_t>(std::ranges::count_if(
                s.streams, [](const auto& entry) { return !entry.second.is_destroyed; }))},
           {"events", s.events.size()},
           {"modules", s.modules.size()},
           // Allocations are not leaks after a sticky error, since they can no longer be freed.
           {"allocations", s.sticky == CUDA_SUCCESS ? s.memory.size() : 0},
           {"pools", s.pools.size()},
           {"graphs", s.graphs.size() + s.executables.size()},
           {"user objects", s.user_objects.size()}}) {
    if (count > 0) alive.push_back(std::to_string(count) + " " + what);
  }
  s = {.initialised = s.initialised, .handles = s.handles, .random = std::mt19937_64(seed)};
  this_thread() = {};
  return alive;
}

}  // namespace infill::test_driver
