#pragma once

#include <bitset>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <cuda.h>

#include <infill/kernel_launch.hpp>

// Controls the test driver, a strict stand-in for libcuda.so.1 that poses as one or more H100s. The
// test driver completes work late and in a seeded random order across streams, and carries out
// copies and kernels on the CPU. Every call that CUDA forbids, or that would stall a real card, is
// logged as a violation.
//
// A program that cannot call these controls can use these environment variables:
//   TEST_DRIVER_KERNEL_US   the duration of every kernel that has none of its own
//   TEST_DRIVER_LAUNCH_US   the launch latency
//   TEST_DRIVER_VERSION     the CUDA version that the driver claims, such as 12050
//   TEST_DRIVER_GREEN       a flaw of green contexts, as green_contexts.cpp lists them
//   TEST_DRIVER_ZEROS       1 fills new memory with zeros instead of garbage
//   TEST_DRIVER_LOG         the most launches that `launches` returns; 100,000 by default
//   TEST_DRIVER_CARD        a file through which several processes share the card's memory
//   TEST_DRIVER_CONTEXT_MIB the memory that a context takes; 0 by default
//   TEST_DRIVER_DEVICES     the number of GPUs
//   TEST_DRIVER_LENIENT     1 allows what is legal but infill's runtime avoids, such as the default
//                           stream and timed events. This is the default under `infill run`

namespace infill::test_driver {

inline constexpr int sm_count = 132;
using SmSet = std::bitset<sm_count>;

struct Launch;

/// Does a whole grid's work, given the addresses of the launch's arguments.
using KernelBody = std::function<void(const Launch&, void* const* arguments)>;

struct Kernel {
  std::string name;
  int registers = 32;
  int static_shared = 0;
  std::vector<std::size_t> parameters{};  ///< The size of each parameter, in bytes.
  KernelBody body{};
  unsigned cluster = 0;  ///< The compiled-in cluster width, or 0 if there is none.
  /// The wall-clock time for which the kernel occupies its stream. Streams do not slow each other.
  std::chrono::nanoseconds duration{};
};

struct Launch {
  Kernel kernel;
  CUfunction function = nullptr;
  Geometry geometry;
  SmSet sms;  ///< The SMs that the kernel may run on.
  std::vector<CUlaunchAttribute> attributes{};
  CUstream stream = nullptr;
  int device = 0;
  std::thread::id thread{};
  int priority = 0;
  /// The correlation id, which all the kernels of one graph launch share.
  std::uint32_t correlation = 0;
  std::uint64_t launched_ns = 0;
  bool is_in_graph = false;
};

/// Defines a kernel and returns its function, not yet loaded, as `cudaGetFuncBySymbol` would.
CUfunction define_kernel(Kernel kernel);

/// Keeps kernels of this name from ending until they are released.
void hold(const std::string& name);
void release(const std::string& name);
/// Releases all kernels, and unblocks all launches.
void release_all();

/// Keeps each call that launches a kernel of this name from returning, until `release_all`. The
/// kernel is enqueued only then. Calls from other threads go on meanwhile.
void block_launches(const std::string& name);
/// Returns the number of calls that `block_launches` is holding up now.
[[nodiscard]] int blocked_launches();

/// Lets `skip` calls of the function succeed, and fails the next.
void fail_call(const std::string& function, CUresult error, int skip = 0);

/// Lets `skip` calls of any functions succeed, and fails the next. A failed call that destroys
/// something still destroys it.
void fail_any_call(CUresult error, int skip);

/// Returns how many failures from `fail_call` and `fail_any_call` have yet to happen.
[[nodiscard]] std::size_t pending_failures();

/// Makes all work end as it is enqueued, without logging it, so that the caller can be timed.
void set_instant(bool is_instant);

/// Makes each kernel or graph start no sooner than `latency` after the call that launched it.
void set_launch_latency(std::chrono::nanoseconds latency);

/// By default, the first launch of an unloaded kernel on a busy device is a violation. With
/// `stalls`, it stalls as on a card: the launch waits for the device to drain, and all other calls
/// wait for it.
void set_lazy_load_stalls(bool stalls);

/// Makes `stream` stand for the default streams of its device. Until then those are always idle,
/// and putting work on them is a violation. Only a program without the CUDA runtime needs this,
/// since the stand-in for the runtime sets its own.
void set_default_stream(CUstream stream);

void set_device_count(int count);

/// Leaves `count` SMs out of every split of the device into green contexts.
void withhold_sms(int count);

/// Puts a node that does nothing into the stream's capture.
void add_node(CUstream stream, CUgraphNodeType type, std::size_t bytes = 0);

struct Counts {
  std::int64_t device_waits = 0;  ///< The calls that wait for all of the device's work.
  std::int64_t stream_waits = 0;  ///< The calls that wait for one stream.
  std::int64_t green_calls = 0;   ///< The calls on a green context's streams or events.
  std::int64_t calls = 0;
};
[[nodiscard]] Counts counts();

/// Returns whether every context has been released.
[[nodiscard]] bool is_released();

/// Returns whether this thread is inside the driver, whose allocations are not the caller's.
[[nodiscard]] bool is_inside() noexcept;

/// Makes `error` the context's sticky error when a kernel of this name runs.
void fault_in(const std::string& name, CUresult error);

/// Returns the kernel launches so far, in the order of the calls. Throws if there were more than
/// TEST_DRIVER_LOG, so that no test judges by a part of them.
[[nodiscard]] std::vector<Launch> launches();

/// Calls `observer` as each kernel ends, with its start and end times in nanoseconds.
void observe(std::function<void(const Launch&, std::uint64_t, std::uint64_t)> observer);

/// Returns the launches whose kernels have yet to end.
[[nodiscard]] std::vector<Launch> unfinished_launches();

/// Calls `observer` on the caller's thread, with the name and the correlation id of each call that
/// makes the host or a stream wait.
void observe_waits(std::function<void(const std::string&, std::uint32_t)> observer);

/// Returns the violations that were logged since the last call, and clears them.
[[nodiscard]] std::vector<std::string> take_violations();

/// Resets the driver, and returns a description of each kind of resource that was still alive.
std::vector<std::string> reset(std::uint64_t seed = 1);

}  // namespace infill::test_driver
