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

#include "test/driver/shared_card.hpp"
#include "test/driver/test_driver.hpp"

namespace infill::test_driver {

inline constexpr int greatest_priority = -5;

using Clock = std::chrono::steady_clock;

/// A `Mark` is one recording of an event: the time when its stream reached it, or nullopt until
/// then.
using Mark = std::optional<Clock::time_point>;

/// An `Operation` is one entry in a stream's queue, or the work of one graph node.
struct Operation {
  std::function<void()> run{};
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  /// The launch, if the operation is a kernel.
  std::shared_ptr<const Launch> launch{};
  /// The kernel's arguments, copied when it was launched.
  std::vector<std::vector<std::byte>> arguments{};
  std::shared_ptr<const Mark> waits_for{};
  std::shared_ptr<Mark> reaches{};
  std::size_t bytes = 0;         ///< The size, if the operation is an allocation.
  CUdeviceptr address = 0;       ///< What a graph's node allocates or frees.
  Clock::time_point earliest{};  ///< The earliest start time, set by `enqueue`.
};

struct Node {
  Operation operation;
  std::set<CUgraphNode> after;
  /// The addresses of the kernel's arguments, filled in by `cuGraphKernelNodeGetParams`.
  std::vector<void*> addresses{};
};

struct Graph {
  std::map<CUgraphNode, Node> nodes{};
  /// In a cloned graph, maps each node of the original to its copy.
  std::map<CUgraphNode, CUgraphNode> twins{};
  std::vector<std::shared_ptr<void>> objects{};
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUgraph graph;
  bool ruined = false;
};

/// A primary context or a green context.
struct Context {
  int device = 0;
  SmSet sms = SmSet().set();
  bool is_green = false;
  int references = 0;
  bool is_in_launch = false;  ///< Whether a launch on one of the context's streams is blocked.
};

struct Stream {
  CUcontext context = nullptr;
  int priority = 0;
  std::deque<Operation> queue{};
  Clock::time_point free_at{};  ///< The end time of the last operation that ran.
  std::shared_ptr<Capture> capture{};
  std::set<CUgraphNode> tips{};  ///< The nodes that the next captured node depends on.
  bool is_destroyed = false;     ///< Whether the stream lasts only until its queue is empty.
};

struct Event {
  CUcontext context = nullptr;
  /// The mark of the event's latest recording.
  std::shared_ptr<Mark> reached{};
  /// The capture that the latest recording was part of, if any. `tips` holds the stream's tips at
  /// that moment.
  std::weak_ptr<Capture> capture{};
  std::set<CUgraphNode> tips{};
};

struct Block {
  std::shared_ptr<std::byte> data;
  std::size_t size = 0;
  /// Whether a stream-ordered free has been enqueued, which its stream has yet to reach.
  bool is_freed = false;
  /// Whether the block is pinned host memory, which copies accept like device memory.
  bool is_host = false;
  CUmemoryPool pool = nullptr;
  /// Whether the block is only a range of addresses, and takes nothing from the card.
  bool is_virtual = false;
  CUcontext context = nullptr;  ///< The context with which it is destroyed, if any.
};

struct Pool {
  bool keeps_memory = false;
  bool adds_waits = true;
  std::size_t reserved = 0;  ///< What the pool has taken from the card, in use or not.
};

struct Function {
  Kernel kernel;
  bool loaded = false;
  CUmodule module = nullptr;
};

/// Returns the integer in an environment variable, or `otherwise` if the variable is not set.
[[nodiscard]] int setting(const char* variable, int otherwise);

/// Returns whether the program may do all that CUDA allows. See TEST_DRIVER_LENIENT.
[[nodiscard]] bool is_lenient();

/// `Physical` is memory from `cuMemCreate`, which lasts while a handle or a mapping refers to it.
struct Physical {
  std::size_t on_card = 0;
  int references = 1;
};

struct State {
  bool initialised = false;
  bool is_instant = false;
  Clock::duration kernel_time = std::chrono::microseconds(setting("TEST_DRIVER_KERNEL_US", 0));
  Clock::duration launch_latency = std::chrono::microseconds(setting("TEST_DRIVER_LAUNCH_US", 0));
  /// Whether any work has had a real duration, in which case polls follow the clock.
  bool is_timed = false;
  std::map<int, CUstream> default_streams;  ///< The key is the device.
  bool lazy_load_stalls = is_lenient();
  bool is_loading = false;   ///< Whether a lazy load is stalling all other calls.
  bool green_leaks = false;  ///< Whether kernels on green contexts run on all SMs.
  int devices = setting("TEST_DRIVER_DEVICES", 1);
  int withheld_sms = 0;
  Counts counts;
  std::uint32_t correlations = 0;
  CUresult sticky = CUDA_SUCCESS;
  /// The last handle given out. Handles are never reused, so that a stale one is always caught.
  std::uintptr_t handles = 0x1000;
  std::uint32_t splits = 0;
  std::mt19937_64 random{1};

  /// A green context's handle serves as both its `CUcontext` and its `CUgreenCtx`.
  std::map<CUcontext, Context> contexts;
  std::map<CUstream, Stream> streams;
  std::map<CUevent, Event> events;
  std::map<CUfunction, Function> functions;
  /// Maps each module to whether it is infill's own, whose kernels run on the CPU.
  std::map<CUmodule, bool> modules;
  std::map<CUdeviceptr, Block> memory;
  std::deque<Block> spare_blocks;  ///< The most recently freed blocks, kept for reuse.
  std::map<CUmemoryPool, Pool> pools;
  std::map<int, CUmemoryPool> default_pools;  ///< The key is the device.
  std::map<CUmemGenericAllocationHandle, Physical> physical;
  std::map<CUdeviceptr, CUmemGenericAllocationHandle> mappings;
  std::map<CUgraph, Graph> graphs;
  std::map<CUgraphExec, Graph> executables;
  std::map<CUuserObject, std::shared_ptr<void>> user_objects;
  std::map<CUdevResourceDesc, SmSet> descriptions;

  std::set<std::string> held;
  std::set<std::string> blocking;  ///< The names of the kernels whose launches block.
  int blocked_launches = 0;
  std::map<std::string, CUresult> faults;
  /// Maps a function's name to the number of calls to skip and the error to inject after them. The
  /// empty name matches any function.
  std::map<std::string, std::pair<int, CUresult>, std::less<>> failures;
  std::vector<Launch> launches;
  bool has_dropped_launches = false;  ///< Whether a launch found `launches` full.
  std::vector<std::string> violations;
  std::function<void(const Launch&, std::uint64_t, std::uint64_t)> observer;
  std::function<void(const std::string&, std::uint32_t)> wait_observer;

  template <class Handle>
  Handle new_handle() {
    return reinterpret_cast<Handle>(handles += 16);  // NOLINT(performance-no-int-to-ptr)
  }
};

/// The state, its mutex and `released` outlive every static object of the program under test.
State& state();
std::mutex& state_mutex();
std::condition_variable_any& released();

struct ThreadState {
  std::vector<CUcontext> contexts;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};
ThreadState& this_thread();

/// A `Refusal` is thrown to end a driver call with `result`. If it has a reason, the call is also
/// logged as a violation.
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
  context,  ///< The call needs a current context that has no sticky error.
  /// The call needs a current context, which may have a sticky error. The call does its work even
  /// if a failure is injected.
  teardown,
  /// The call needs no context, and does its work even if a failure is injected.
  release,
};

/// Makes every call fail, as a violation, in a child that this process forks from now on.
void refuse_calls_in_children();

/// Runs the body of a driver function under the lock, after the checks that all functions share.
CUresult run_call(const char* function, Needs needs, const std::function<void()>& body);

template <class Body>
CUresult call(const char* function, Needs needs, Body body) {
  // Passing a reference keeps `std::function` from allocating.
  return run_call(function, needs, std::ref(body));
}

[[nodiscard]] CUcontext current_context();
[[nodiscard]] inline int current_device() { return state().contexts.at(current_context()).device; }

/// Throws, and invalidates the capture, if a capture in progress forbids this thread to make a call
/// that is unsafe during captures.
void require_no_capture();

/// Tells the observer of waits about a call.
void note_wait(const char* function);

Stream& find_stream(CUstream stream);
void enqueue(CUstream stream, Operation operation);
void capture_node(Stream& stream, Operation operation);

/// Fills in where and when a kernel is launched.
void stamp(Launch& launch, CUstream stream, std::uint32_t correlation);
/// Runs a kernel's body, and tells the observer that it took `duration` from `start`. If `duration`
/// is zero, the observer gets the time that the body really took.
void run_kernel(Operation& operation, Clock::time_point start, Clock::duration duration);

/// Runs operations from randomly picked streams until `done`. Waits while all streams are blocked.
void run_until(const std::function<bool()>& done);
void run_all();

/// Destroys the context with all that belongs to it.
void destroy_context(CUcontext context);

/// Adds a block that is only a range of addresses.
[[nodiscard]] CUdeviceptr reserve_addresses(std::size_t bytes);
[[nodiscard]] std::size_t free_on_card();
/// Tells other processes what this one now takes from the card.
void publish_memory();

/// Returns the CPU versions of infill's own kernels, which `cuModuleGetFunction` looks up.
[[nodiscard]] const std::vector<Kernel>& module_kernels();

}  // namespace infill::test_driver
