#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <infill/graph.hpp>
#include <infill/kernel_launch.hpp>
#include <infill/memory.hpp>
#include <infill/metrics.hpp>
#include <infill/profile.hpp>
#include <infill/ticket.hpp>

namespace infill {

class SchedulerCore;
struct TenantRecord;

/// Puts work on the stream that it is given, and on no other unless it joins it back. It runs on
/// the tenant's own thread with the device's primary context current, and may block. Its request
/// ends when that work has; the closure is then destroyed on the same thread.
using Closure = std::function<void(Stream)>;

/// What becomes of the requests that have not started, when a tenant leaves.
enum class Pending : std::uint8_t { drain, cancel };

/// A handle on one tenant of a scheduler, for any thread. Dropping it does not make the tenant
/// leave. A tenant's requests run in the order of submission.
///
/// A `submit` that throws has accepted nothing. Beside what is listed, each throws
/// `QueueFullError`, `ClosedError`, or the `CudaError` that has killed the device.
class Tenant {
 public:
  /// @throws InputError when the geometry is impossible, or the arguments do not match the kernel's
  /// parameters in number or size.
  /// @throws CudaError when the driver does not know the function.
  Ticket submit(const KernelLaunch& kernel) { return submit(std::span(&kernel, 1)); }

  /// One request of several kernels, which the policy may launch a few at a time.
  /// @throws as above, and InputError when there are none.
  Ticket submit(std::span<const KernelLaunch> kernels);
  Ticket submit(std::initializer_list<KernelLaunch> kernels) { return submit(std::span(kernels)); }

  /// @throws InputError when the closure is empty.
  Ticket submit(Closure closure);

  /// Copies the inputs into the graph's regions, runs it, and copies the outputs out.
  /// @throws InputError for another tenant's graph, or unless there is a buffer for each region.
  Ticket submit(const Graph& graph, Buffers buffers = {});

  /// Records what `closure` puts on its stream, without running it, and cuts that into pieces. The
  /// closure is called once, on this thread, and is kept with what it captured for as long as the
  /// graph can run. It must not wait for the GPU, and is best run once beforehand, so that
  /// libraries have set themselves up.
  /// @throws whatever the closure throws, or as `adopt`.
  [[nodiscard]] Graph capture(Closure closure, GraphLayout layout = {});

  /// The same for an existing graph, which the caller may then destroy.
  /// @throws InputError for an empty graph or a null region, QuotaError, CudaError, ClosedError
  [[nodiscard]] Graph adopt(CudaGraph graph, GraphLayout layout = {});

  /// Measures the graph, and cuts it again so that its pieces have the length that the policy
  /// wants. CUPTI gives each node's time; where it is missing or taken, or other tenants are
  /// serving, the pieces are timed on the host, with a warning. Pieces that are rebuilt for a lane
  /// are run there and compared, and on any failure the graph keeps to the whole device, with a
  /// warning.
  ///
  /// It runs the graph up to 30 times, in the tenant's order and in no statistic, so reset any
  /// state that runs change. Afterwards the output regions hold the result of a run, piece by
  /// piece, on what the input regions held. The tenant's own closures must not call it.
  /// @throws InputError for another tenant's graph, ClosedError, or CudaError if a run fails.
  void warm_up(const Graph& graph);

  /// Runs the closure once, as `submit` would but in no statistic, and waits for its work. What
  /// CUPTI sees of that becomes what the packer assumes of the tenant's closures.
  /// @throws whatever the closure throws, InputError when it is empty, ClosedError, CudaError
  void warm_up(Closure closure);

  /// Returns what CUPTI saw of the tenant's latest warm-up, or nothing if it saw no kernel of it.
  [[nodiscard]] std::optional<Profile> profile() const;

  /// The stream that `capture` uses, on which no request runs. Use it for a capture of your own,
  /// and for the run before one: libraries such as cuBLAS keep scratch memory for each stream,
  /// which two tenants must not share. It lasts as long as any of the tenant's handles or graphs.
  /// @throws CudaError, ClosedError
  [[nodiscard]] Stream capture_stream();

  /// Loads and checks the kernel as `submit` would. Do this before serving: the driver may make the
  /// first load of a kernel wait for the whole GPU.
  void prepare(const KernelLaunch& kernel);

  /// The time alone that the packer assumes for the kernel, from the profile and the runs so far.
  /// @throws as `submit`
  [[nodiscard]] std::optional<Duration> expected_time(const KernelLaunch& kernel);

  /// Refuses new requests from now on. The ticket ends once the tenant's requests have, and its
  /// streams, lane, name and memory guarantee are free again.
  Ticket leave(Pending pending = Pending::drain);

  [[nodiscard]] const std::string& name() const noexcept;
  [[nodiscard]] Memory memory() const;
  /// After it has left, its last.
  [[nodiscard]] TenantStats stats() const;

 private:
  friend class Scheduler;
  Tenant(std::shared_ptr<SchedulerCore> core, std::shared_ptr<TenantRecord> record)
      : core_(std::move(core)), record_(std::move(record)) {}

  std::shared_ptr<SchedulerCore> core_;
  std::shared_ptr<TenantRecord> record_;
};

}  // namespace infill
