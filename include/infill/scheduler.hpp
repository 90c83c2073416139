#pragma once

#include <filesystem>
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

/// What may run on a green context. All else runs on priority streams over the whole device.
enum class GreenLanes : std::uint8_t {
  /// Kernels, unless `infill doctor` has seen that fail on this card; library work, such as a
  /// closure, only once it has seen that succeed.
  proved,
  all,
  off,
};

struct SchedulerOptions {
  int gpu = 0;                    ///< The CUDA device's ordinal.
  std::string policy = "infill";  ///< Or a baseline, as `infill predict` names them.
  GreenLanes green_lanes = GreenLanes::proved;
  /// What the tenants may have between them. The default is what is free at the start.
  std::optional<Bytes> memory{};
  /// Work is stuck once it has run for this long plus 20 times its expected time.
  Duration stuck_after = std::chrono::seconds(5);
  /// For the destructor's `shutdown`.
  Duration shutdown_limit = std::chrono::seconds(30);
  /// How many of the latest requests are kept for `write_timeline`.
  std::size_t timeline_length = 16384;
};

/// Shares one GPU among tenants. It works in the device's primary context, as the CUDA runtime
/// does, and leaves the calling thread's context as it found it. Any thread may call it.
///
/// If CUDA has not started yet and CUDA_DEVICE_MAX_CONNECTIONS is unset, the first scheduler sets
/// that variable to 32; with the default of 8, streams beyond the eighth wait for each other.
///
/// CUDA does not survive a fork. In a child that was forked after a scheduler had started, calls on
/// schedulers, tenants and unfinished tickets throw `ClosedError`, `shutdown` returns false, and
/// the destructor leaves the parent's scheduler alone.
class Scheduler {
 public:
  /// @throws NoGpuError, CudaError, or InputError for a bad option or a GPU that another scheduler
  /// of this process has.
  explicit Scheduler(const SchedulerOptions& options = {});
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Shuts down, draining for at most `shutdown_limit`, unless that has been done.
  ~Scheduler();

  /// @throws InputError for a bad option, a name in use, or a memory guarantee that cannot be kept.
  /// @throws CudaError, ClosedError
  [[nodiscard]] Tenant add_tenant(const TenantOptions& options = {});

  /// All of them or, if it throws as above, none.
  std::vector<Tenant> add_tenants(std::span<const TenantOptions> tenants);

  /// @throws InputError listing the names in use.
  [[nodiscard]] Tenant tenant(std::string_view name) const;

  /// Makes every tenant leave, and waits for that and for the callbacks. Returns whether all had
  /// ended within `limit`. If not, the requests that had not started are cancelled and the others
  /// end with `AbandonedError`: a GPU cannot be made to stop. What those use of infill's is freed
  /// in the background if they ever end.
  ///
  /// In a closure or a callback it cannot wait, and returns false while the tenants leave.
  bool shutdown(Pending pending, Duration limit);

  /// Begins a shutdown, and returns whether all has ended within `limit`. Unlike `shutdown`, it
  /// gives up on nothing, so it can be called again and again by a thread that also watches for
  /// signals.
  /// @throws InputError in a closure or a callback, where it cannot wait. The tenants still leave.
  [[nodiscard]] bool wind_down(Pending pending, Duration limit);

  [[nodiscard]] const GpuSpec& gpu() const noexcept;
  [[nodiscard]] Health health() const;
  [[nodiscard]] Snapshot snapshot() const;

  /// The latest requests of every tenant, for Perfetto.
  /// @throws InputError when the file cannot be written.
  void write_timeline(const std::filesystem::path& path) const;

  /// What the scheduler would have printed, were it not a library: the latest 64, each once.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::shared_ptr<SchedulerCore> core_;
};

}  // namespace infill
