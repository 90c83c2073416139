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

// The controls of the strict stand-in for libcuda.so.1. It shows H100s. It completes work late
// and in a seeded random order across streams, carries out copies and kernels on the CPU, and
// notes every call that CUDA forbids or that would stall a real card.
//
// A program that cannot call these controls can set three of them in its environment:
//   TEST_DRIVER_KERNEL_US   the duration of every kernel that has none of its own
//   TEST_DRIVER_LAUNCH_US   the launch latency
//   TEST_DRIVER_VERSION     the CUDA version that the driver claims, such as 12050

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
  std::vector<std::size_t> parameters{};  ///< Their sizes.
  KernelBody body{};
  unsigned cluster = 0;  ///< Its width, if one is compiled in.
  /// The real time for which it occupies its stream. Streams do not slow each other.
  std::chrono::nanoseconds duration{};
};

struct Launch {
  Kernel kernel;
  CUfunction function = nullptr;
  Geometry geometry;
  SmSet sms;  ///< Those that it may run on.
  std::vector<CUlaunchAttribute> attributes{};
  CUstream stream = nullptr;
  int device = 0;
  std::thread::id thread{};
  int priority = 0;
  std::uint32_t correlation = 0;  ///< The kernels of one graph launch share it.
  std::uint64_t launched_ns = 0;
  bool is_in_graph = false;
};

/// A function as `cudaGetFuncBySymbol` would give it, not yet loaded.
CUfunction define_kernel(Kernel kernel);

/// Kernels of this name do not end until they are released.
void hold(const std::string& name);
void release(const std::string& name);
void release_all();

/// Lets `skip` calls of the function succeed, and fails the next.
void fail_call(const std::string& function, CUresult error, int skip = 0);

/// The same, counting the calls of all functions. One that destroys something still does so.
void fail_any_call(CUresult error, int skip);

/// How many of those failures have yet to happen.
[[nodiscard]] std::size_t pending_failures();

/// Makes all work end as it is enqueued, and keeps no log of it: for timing the caller.
void set_instant(bool is_instant);

/// Makes each kernel or graph start no sooner than this after the call that launched it.
void set_launch_latency(std::chrono::nanoseconds latency);

/// The first launch of a kernel that is not loaded, on a busy device, is a violation by default.
/// With this it stalls as on a card: it waits for the device to drain, and all calls wait for it.
void set_lazy_load_stalls(bool stalls);

/// Lets the kernels that a framework compiles as it runs, and no others, be launched on the default
/// stream. They go to this one.
void set_default_stream(CUstream stream);

void set_device_count(int count);

/// Leaves that many SMs out of every split.
void withhold_sms(int count);

/// Puts a node that does nothing into the stream's capture.
void add_node(CUstream stream, CUgraphNodeType type, std::size_t bytes = 0);

struct Counts {
  std::int64_t device_waits = 0;  ///< Calls that wait for all of the device's work.
  std::int64_t stream_waits = 0;  ///< Calls that wait for one stream.
  std::int64_t green_calls = 0;   ///< On a green context's streams or events.
  std::int64_t calls = 0;
};
[[nodiscard]] Counts counts();

/// Whether every context has been let go of.
[[nodiscard]] bool is_released();

/// Whether this thread is inside the driver, whose allocations are not the caller's.
[[nodiscard]] bool is_inside() noexcept;

/// When a kernel of this name runs, the context dies of `error`.
void fault_in(const std::string& name, CUresult error);

/// In the order of the calls.
[[nodiscard]] std::vector<Launch> launches();

/// Calls `observer` as each kernel ends, with its start and end.
void observe(std::function<void(const Launch&, std::uint64_t, std::uint64_t)> observer);

/// The rules that were broken since the last call.
[[nodiscard]] std::vector<std::string> take_violations();

/// Forgets everything, and returns what was still alive.
std::vector<std::string> reset(std::uint64_t seed = 1);

}  // namespace infill::test_driver
