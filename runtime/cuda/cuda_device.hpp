#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/cuda_tenant.hpp"
#include "runtime/dispatch/device.hpp"

namespace infill {

/// The `Device` for a real card, which runs `CudaWork`. Members that may call the driver must be
/// called inside a `ContextScope` on `context()`.
///
/// `launch` only books a segment. The scheduler then takes it with `claim`, releases its lock, and
/// makes the calls to the driver, so that a slow launch holds up no other thread.
class CudaDevice final : public Device {
 public:
  /// @throws NoGpuError, CudaError
  explicit CudaDevice(int ordinal);
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  /// Every tenant must have been removed first.
  ~CudaDevice() override;

  [[nodiscard]] const GpuSpec& gpu() const noexcept { return gpu_; }
  [[nodiscard]] const PrimaryContext& context() const noexcept { return context_; }

  /// Stores `tenant` under `id`, and returns the tenant that had that id, which must be idle.
  std::unique_ptr<CudaTenant> exchange(TenantId id, std::unique_ptr<CudaTenant> tenant);

  [[nodiscard]] CudaTenant& tenant(TenantId id) { return *tenants_[id]; }

  /// Returns the sticky error that has killed the context, or nullopt if the context is alive.
  [[nodiscard]] std::optional<CudaError> probe() const;

  [[nodiscard]] Hardware hardware() const override {
    return {
        .sms = gpu_.sms, .priorities = range_.least - range_.greatest + 1, .sm_group = sm_group_};
  }
  /// Returns the time on `std::chrono::steady_clock`.
  [[nodiscard]] Duration now() const override;
  /// Returns a limit well below the 1,000 or so commands that a stream queues before a launch
  /// blocks, since each launch may also add an event and copies.
  [[nodiscard]] std::size_t max_launches_in_flight() const override { return 256; }
  void bind(TenantId tenant, Lane lane) override;
  void move_lane(TenantId tenant, SmSpan /*sms*/) noexcept override {
    tenants_[tenant]->use_staged_lane();
  }
  bool fits_lane(TenantId tenant, const Segment& segment) override;
  std::exception_ptr launch(TenantId tenant, const Segment& segment) override;
  void poll(std::vector<DeviceEvent>& events) override;

  /// Returns the number of segments that are booked and have yet to be issued.
  [[nodiscard]] std::size_t unissued() const noexcept;
  /// Returns whether `claim` could find a segment.
  [[nodiscard]] bool can_claim() const noexcept;

  /// Claims the oldest booked segment of the tenants whose id `is_wanted` accepts, and returns its
  /// tenant, or null. The caller must call `issue` on that tenant, and then `settle`.
  template <class IsWanted>
  [[nodiscard]] CudaTenant* claim(IsWanted is_wanted) {
    CudaTenant* oldest = nullptr;
    for (const TenantId id : booked_) {
      CudaTenant& other = *tenants_[id];
      if (!other.can_claim() || !is_wanted(id)) continue;
      if (oldest == nullptr || other.next_order() < oldest->next_order()) oldest = &other;
    }
    if (oldest != nullptr) oldest->claim();
    return oldest;
  }

  /// Ends the claim on a tenant whose segment has been issued.
  void settle(CudaTenant& tenant);

 private:
  void forget_issued();

  PrimaryContext context_;
  GpuSpec gpu_;
  PriorityRange range_;
  int sm_group_ = 0;
  // This stream is never given work, so any error from it is an error of the context.
  OwnedStream idle_stream_;
  OwnedStream shared_stream_;
  std::vector<std::unique_ptr<CudaTenant>> tenants_;
  std::vector<TenantId> active_;  // The tenants that have segments in flight.
  std::vector<TenantId> booked_;  // The tenants among those that have segments yet to be issued.
  std::uint64_t bookings_ = 0;
};

}  // namespace infill
