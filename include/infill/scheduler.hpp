#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <infill/error.hpp>
#include <infill/metrics.hpp>
#include <infill/tenant.hpp>
#include <infill/tenant_options.hpp>

namespace infill {

/// Which work may run on a green context, which confines it to some of the SMs. All other work runs
/// on priority streams over the whole device.
enum class GreenLanes : std::uint8_t {
  /// Kernels may run on a green context, unless `infill doctor` has seen that fail on this card.
  /// Library work, such as a closure or a graph, may do so only once `infill doctor` has seen that
  /// succeed.
  proved,
  /// All work may run on a green context, without a proof from `infill doctor`.
  all,
  /// No work runs on a green context.
  off,
};

/// How much a message of the log matters.
enum class LogLevel : std::uint8_t {
  /// A tenant has joined, changed or left.
  info,
  /// Something works less well than it could, or a request has failed and no one has seen that.
  warning,
  /// A request is stuck, a tenant has been evicted, or the GPU's context has died.
  error,
};

/// Returns "info", "warning" or "error".
[[nodiscard]] constexpr const char* to_string(LogLevel level) noexcept {
  if (level == LogLevel::info) return "info";
  return level == LogLevel::warning ? "warning" : "error";
}

namespace detail {
// The `cudaGetLastError` of the program that includes this header, or null if the program has no
// CUDA runtime. The library cannot look that function up, since programs often link it statically.
[[maybe_unused]] static int get_last_error() __attribute__((weakref("cudaGetLastError")));
}  // namespace detail

/// The settings of a `Scheduler`.
struct SchedulerOptions {
  /// The ordinal of the CUDA device.
  int gpu = 0;
  /// The policy that decides what runs when: "infill", or a baseline as `infill predict` names it.
  std::string policy = "infill";
  /// Which work may run on a green context.
  GreenLanes green_lanes = GreenLanes::proved;
  /// The device memory that the tenants may have between them. The default is what is free when the
  /// scheduler starts. That default grows if other users of the card have freed memory by the time
  /// when a tenant asks for a guarantee.
  std::optional<Bytes> memory{};
  /// Work is stuck once it has run for this long plus 20 times its expected time.
  Duration stuck_after = std::chrono::seconds(5);
  /// How long the destructor waits for unfinished requests.
  Duration shutdown_limit = std::chrono::seconds(30);
  /// How many of the latest requests are kept for `write_timeline`.
  std::size_t timeline_length = 16384;
  /// Whether freed memory is cleared, so that no tenant finds another's data in an allocation.
  /// Clearing costs one memset on the GPU for each allocation that is freed.
  bool clear_freed_memory = true;
  /// Receives each message of the log, as one line of UTF-8. The calls come in order, one at a
  /// time, on a thread of the scheduler's, and end with its destructor. The function may block or
  /// call infill. While 1,024 messages wait for it, further ones are dropped and counted.
  std::function<void(LogLevel, std::string_view)> log{};
  /// Returns and clears the calling thread's last CUDA error. If a closure or a capture leaves one,
  /// as a failed `<<<>>>` does, it fails with `CudaError`. Null turns that check off.
  int (*take_error)() = detail::get_last_error;
  /// The CPU core to which the polling thread is pinned, as `taskset` numbers it. That thread spins
  /// while work is in flight, so choose a core that nothing else uses. By default it is not pinned.
  std::optional<int> poller_core{};
};

/// Shares one GPU among tenants. The scheduler works in the device's primary context, as the CUDA
/// runtime does, and leaves the calling thread's context as it found it. Any thread may call its
/// members.
///
/// If CUDA has not started yet and CUDA_DEVICE_MAX_CONNECTIONS is unset, the first scheduler sets
/// that variable to 32; with the default of 8, streams beyond the eighth wait for each other.
///
/// CUDA does not survive a fork. In a child that was forked after a scheduler had started, calls on
/// schedulers, tenants, their graphs and memory, and unfinished tickets throw `ClosedError`. There,
/// `shutdown` returns false, and the destructor leaves the parent's scheduler alone.
class Scheduler {
 public:
  /// Starts a scheduler that has no tenants yet.
  /// @throws NoGpuError when there is no usable driver, or no such GPU.
  /// @throws InputError for a bad option, or a GPU that another scheduler of this process has.
  /// @throws CudaError when a driver call fails.
  explicit Scheduler(const SchedulerOptions& options = {});
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Calls `shutdown` with `Pending::drain` and `SchedulerOptions::shutdown_limit`, unless a
  /// shutdown has already begun.
  ~Scheduler();

  /// Adds a tenant, while the other tenants go on serving. If its target calls for pieces of
  /// another length, all graphs are cut again.
  /// @throws InputError for a bad option, a name in use, or a memory guarantee that cannot be kept.
  /// @throws ClosedError when the scheduler has shut down.
  /// @throws CudaError when a driver call fails.
  [[nodiscard]] Tenant add_tenant(const TenantOptions& options = {});

  /// Adds all the tenants, and returns their handles in the same order.
  /// @throws what `add_tenant` throws, in which case none of the tenants stays.
  std::vector<Tenant> add_tenants(std::span<const TenantOptions> tenants);

  /// Returns a handle on the tenant with that name.
  /// @throws InputError when there is no such tenant. The message lists the names in use.
  [[nodiscard]] Tenant tenant(std::string_view name) const;

  /// Makes every tenant leave, and waits for their requests and callbacks. Returns whether all had
  /// ended within `limit`. If not, the requests that had not started are cancelled, and the others
  /// end with `AbandonedError`, because a GPU cannot be made to stop. If those ever end on the GPU,
  /// infill frees their resources in the background. Work of an evicted tenant is not waited for,
  /// and makes the result false.
  ///
  /// Called from a closure or a callback, `shutdown` cannot wait. It returns false, and the tenants
  /// still leave.
  bool shutdown(Pending pending, Duration limit);

  /// Begins a shutdown, and returns whether all work has ended within `limit`. Evicted tenants'
  /// work does not count. Unlike `shutdown`, it abandons no request at the limit, so a thread that
  /// also watches for signals can call it repeatedly.
  /// @throws InputError in a closure or a callback, which cannot wait. The tenants still leave.
  [[nodiscard]] bool wind_down(Pending pending, Duration limit);

  /// Returns the properties of the scheduler's GPU.
  [[nodiscard]] const GpuSpec& gpu() const noexcept;
  /// Returns whether the GPU is working, a request is stuck, or the context is dead.
  [[nodiscard]] Health health() const;
  /// Returns the current statistics of the scheduler and its tenants.
  [[nodiscard]] Snapshot snapshot() const;

  /// Writes the latest requests of every tenant to a file that Perfetto opens. An existing file is
  /// replaced only if it is an earlier timeline or is empty, and never if it is read-only.
  /// @throws InputError when `path` holds any other file, is read-only, or cannot be written.
  void write_timeline(const std::filesystem::path& path) const;

  /// Returns the latest 64 distinct warnings and errors of the log, oldest first. The library never
  /// prints, so show these to the user, or set `SchedulerOptions::log`.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::shared_ptr<SchedulerCore> core_;
};

}  // namespace infill
