#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "test/driver/test_driver.hpp"

namespace infill::test_driver {

inline constexpr int greatest_priority = -5;
inline constexpr std::size_t total_memory = std::size_t{80} << 30U;

using Clock = std::chrono::steady_clock;

/// One record of an event. It holds the time at which its stream reached it.
using Mark = std::optional<Clock::time_point>;

/// One entry of a stream, or one node of a graph.
struct Operation {
  std::function<void()> run{};
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  std::shared_ptr<const Launch> launch{};           ///< If it is a kernel.
  std::vector<std::vector<std::byte>> arguments{};  ///< Copied at the call.
  std::shared_ptr<const Mark> waits_for{};
  std::shared_ptr<Mark> reaches{};
  std::size_t bytes = 0;         ///< Of an allocation.
  Clock::time_point earliest{};  ///< When it may start. Set as it is enqueued.
};

struct Node {
  Operation operation;
  std::set<CUgraphNode> after;
  std::vector<void*> addresses{};  ///< Of its arguments, once they have been asked for.
};

struct Graph {
  std::map<CUgraphNode, Node> nodes{};
  std::map<CUgraphNode, CUgraphNode> twins{};  ///< In a clone, by the original's nodes.
  std::vector<std::shared_ptr<void>> objects{};
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUgraph graph;
  bool ruined = false;
};

/// A primary context or a green one.
struct Context {
  int device = 0;
  SmSet sms = SmSet().set();
  bool is_green = false;
  int references = 0;
};

struct Stream {
  CUcontext context = nullptr;
  int priority = 0;
  std::deque<Operation> queue{};
  Clock::time_point free_at{};  ///< When the last operation that left the queue ended.
  std::shared_ptr<Capture> capture{};
  std::set<CUgraphNode> tips{};  ///< What the next captured node depends on.
};

struct Event {
  CUcontext context = nullptr;
  std::shared_ptr<Mark> reached{};   ///< Of its last record.
  std::weak_ptr<Capture> capture{};  ///< If that was captured, with the stream's tips then.
  std::set<CUgraphNode> tips{};
};

struct Block {
  std::shared_ptr<std::byte> data;
  std::size_t size = 0;
  bool is_freed = false;  ///< By a free that its stream has yet to reach.
  bool is_host = false;   ///< Pinned host memory, which copies accept as they do the device's.
};

struct Pool {
  bool keeps_memory = false;
  bool adds_waits = true;
};

struct Function {
  Kernel kernel;
  bool loaded = false;
  CUmodule module = nullptr;
};

/// Reads a whole number from the environment.
[[nodiscard]] int setting(const char* variable, int otherwise);

struct State {
  bool initialised = false;
  bool is_instant = false;
  Clock::duration kernel_time = std::chrono::microseconds(setting("TEST_DRIVER_KERNEL_US", 0));
  Clock::duration launch_latency = std::chrono::microseconds(setting("TEST_DRIVER_LAUNCH_US", 0));
  bool is_timed = false;  ///< Some work has taken real time, so polls follow the clock.
  CUstream default_stream = nullptr;
  bool lazy_load_stalls = false;
  bool is_loading = false;   ///< A lazy load is waiting, and so is every other call.
  bool green_leaks = false;  ///< Kernels on green contexts run on all SMs.
  int devices = 1;
  int withheld_sms = 0;
  Counts counts;
  std::uint32_t correlations = 0;
  CUresult sticky = CUDA_SUCCESS;
  std::uintptr_t handles = 0x1000;  ///< Never reused, so that a stale one is always caught.
  std::uint32_t splits = 0;
  std::mt19937_64 random{1};

  std::map<CUcontext, Context> contexts;  ///< A green one's handle serves as both types.
  std::map<CUstream, Stream> streams;
  std::map<CUevent, Event> events;
  std::map<CUfunction, Function> functions;
  std::map<CUmodule, bool> modules;  ///< True for one of ours, whose kernels run on the CPU.
  std::map<CUdeviceptr, Block> memory;
  std::deque<Block> spare_blocks;  ///< The latest to be freed, which are handed out again.
  std::map<CUmemoryPool, Pool> pools;
  std::map<CUgraph, Graph> graphs;
  std::map<CUgraphExec, Graph> executables;
  std::map<CUuserObject, std::shared_ptr<void>> user_objects;
  std::map<CUdevResourceDesc, SmSet> descriptions;

  std::set<std::string> held;
  std::map<std::string, CUresult> faults;
  std::map<std::string, std::pair<int, CUresult>, std::less<>> failures;  ///< "" is any call.
  std::vector<Launch> launches;
  std::vector<std::string> violations;
  std::function<void(const Launch&, std::uint64_t, std::uint64_t)> observer;

  template <class Handle>
  Handle new_handle() {
    return reinterpret_cast<Handle>(handles += 16);  // NOLINT(performance-no-int-to-ptr)
  }
};

/// Both outlive every static object of the program under test.
State& state();
std::mutex& state_mutex();
std::condition_variable_any& released();

struct ThreadState {
  std::vector<CUcontext> contexts;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};
ThreadState& this_thread();

/// Ends a call with `result`. With a reason, it is a violation too.
struct Refusal {
  CUresult result;
  const char* reason = nullptr;
};

inline void require(bool condition, CUresult result, const char* reason) {
  if (!condition) throw Refusal{result, reason};
}

template <class Objects, class Handle>
auto find(Objects& objects, Handle handle) {
  const auto found = objects.find(handle);
  require(found != objects.end(), CUDA_ERROR_INVALID_HANDLE, "an unknown or destroyed handle");
  return found;
}

enum class Needs : std::uint8_t {
  nothing,
  init,
  context,   ///< Current, and not dead.
  teardown,  ///< Current; it may be dead. The call does its work even if it is made to fail.
  release,   ///< The same, without a context.
};

/// Makes every call fail, as a violation, in a child that this process forks from now on.
void refuse_calls_in_children();

/// Runs the body of a driver function under the lock, after the checks that they all share.
CUresult run_call(const char* function, Needs needs, const std::function<void()>& body);

template <class Body>
CUresult call(const char* function, Needs needs, Body body) {
  return run_call(function, needs, std::ref(body));  // By reference, so that it allocates nothing.
}

[[nodiscard]] CUcontext current_context();
[[nodiscard]] inline int current_device() { return state().contexts.at(current_context()).device; }

/// Throws if this thread may not make a call that is unsafe during a capture, and ruins the
/// capture.
void require_no_capture();

Stream& find_stream(CUstream stream);
void enqueue(CUstream stream, Operation operation);
void capture_node(Stream& stream, Operation operation);

/// Fills in where and when a kernel is launched.
void stamp(Launch& launch, CUstream stream, std::uint32_t correlation);
/// Runs a kernel's body, and tells the observer that it took `duration` from `start`, or else as
/// long as the body did.
void run_kernel(Operation& operation, Clock::time_point start, Clock::duration duration);

/// Runs operations, from streams picked at random, until `done`. Waits while all are held.
void run_until(const std::function<bool()>& done);
void run_all();

/// The kernels that `cuModuleGetFunction` finds: ours, on the CPU.
[[nodiscard]] const std::vector<Kernel>& module_kernels();

}  // namespace infill::test_driver
