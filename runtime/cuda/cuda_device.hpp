#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/cuda_tenant.hpp"
#include "runtime/dispatch/device.hpp"

namespace infill {

/// A card, which runs `CudaWork`. What may call the driver must be inside a `ContextScope` on
/// `context()`.
class CudaDevice final : public Device {
 public:
  /// @throws NoGpuError, CudaError
  explicit CudaDevice(int ordinal);
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  /// It must have no tenants.
  ~CudaDevice() override;

  [[nodiscard]] const GpuSpec& gpu() const noexcept { return gpu_; }
  [[nodiscard]] const PrimaryContext& context() const noexcept { return context_; }

  /// Puts `tenant` in the place of whichever has that id, which must be idle, and returns that one.
  std::unique_ptr<CudaTenant> exchange(TenantId id, std::unique_ptr<CudaTenant> tenant);

  /// The sticky error that has killed the context, if any.
  [[nodiscard]] std::optional<CudaError> probe() const;

  [[nodiscard]] Hardware hardware() const override {
    return {
        .sms = gpu_.sms, .priorities = range_.least - range_.greatest + 1, .sm_group = sm_group_};
  }
  /// On `std::chrono::steady_clock`.
  [[nodiscard]] Duration now() const override;
  /// A stream takes about 1,000 commands before a launch blocks, and each launch may bring an event
  /// and copies.
  [[nodiscard]] std::size_t max_launches_in_flight() const override { return 256; }
  void bind(TenantId tenant, Lane lane) override;
  bool fits_lane(TenantId tenant, const Segment& segment) override;
  std::exception_ptr launch(TenantId tenant, const Segment& segment) override;
  void poll(std::vector<DeviceEvent>& events) override;

 private:
  PrimaryContext context_;
  GpuSpec gpu_;
  PriorityRange range_;
  int sm_group_ = 0;
  OwnedStream idle_stream_;  // Never given work, so that an error from it is the context's.
  OwnedStream shared_stream_;
  std::vector<std::unique_ptr<CudaTenant>> tenants_;
  std::vector<TenantId> active_;  // Those with anything in flight.
};

}  // namespace infill
