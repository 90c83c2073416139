#include "runtime/cuda/green.hpp"

#include "runtime/cuda/context.hpp"

namespace infill {
namespace {

CUdevResource reported_sms(CUdevice device) {
  CUdevResource all{};
  INFILL_CU(cuDeviceGetDevResource, device, &all, CU_DEV_RESOURCE_TYPE_SM);
  return all;
}

}  // namespace

CUdevResource all_sms(CUdevice device) {
  CUdevResource all = reported_sms(device);
  if (driver().version >= 13000) return all;
  // Drivers before CUDA 13 report only the SM count, so use the group sizes that cuda.h documents
  // for each generation.
  const int major = device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  all.sm.smCoscheduledAlignment = major >= 9 ? 8 : 2;
  all.sm.minSmPartitionSize = major == 8 ? 4 : all.sm.smCoscheduledAlignment;
  return all;
}

Split split_sms(CUdevice device, unsigned sms, unsigned most) {
  const CUdevResource all = reported_sms(device);
  Split split{.groups = std::vector<CUdevResource>(most)};
  INFILL_CU(cuDevSmResourceSplitByCount, split.groups.data(), &most, &all, &split.remainder, 0,
            sms);
  split.groups.resize(most);
  return split;
}

GreenContext::GreenContext(CUdevice device, std::vector<CUdevResource> groups) {
  CUdevResourceDesc description = nullptr;
  INFILL_CU(cuDevResourceGenerateDesc, &description, groups.data(),
            static_cast<unsigned>(groups.size()));
  CUgreenCtx green = nullptr;
  INFILL_CU(cuGreenCtxCreate, &green, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
  green_ = decltype(green_)(green);
  INFILL_CU(cuCtxFromGreenCtx, &context_, green);
  CUdevResource granted{};
  INFILL_CU(cuGreenCtxGetDevResource, green, &granted, CU_DEV_RESOURCE_TYPE_SM);
  sms_ = static_cast<int>(granted.sm.smCount);
}

OwnedStream GreenContext::make_stream(int cuda_priority) const {
  CUstream stream = nullptr;
  INFILL_CU(cuGreenCtxStreamCreate, &stream, green_.get(), CU_STREAM_NON_BLOCKING, cuda_priority);
  return OwnedStream(stream);
}

OwnedEvent GreenContext::make_event() const {
  const ContextScope scope(context_);
  return infill::make_event();
}

void SmGroups::split_once() {
  if (!slots_.empty()) return;
  const CUdevSmResource all = all_sms(device_).sm;
  const Split split = split_sms(device_, all.minSmPartitionSize, all.smCount);
  // The remainder alone cannot be a lane: it would be the whole device, or would lack the
  // guarantees of a group.
  if (split.groups.empty()) {
    throw CudaError(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
                    "the driver's split of the SMs granted no group");
  }
  for (const CUdevResource& group : split.groups) slots_.push_back({group});
  if (split.remainder.sm.smCount > 0) slots_.push_back({split.remainder});
}

std::shared_ptr<const GreenContext> SmGroups::share(SmSpan sms) {
  const std::scoped_lock lock(mutex_);
  split_once();
  std::vector<CUdevResource> groups;
  int first = 0;
  for (const Slot& slot : slots_) {
    if (sms.overlaps({first, 1})) groups.push_back(slot.group);
    first += static_cast<int>(slot.group.sm.smCount);
  }
  if (groups.empty()) return nullptr;
  return std::make_shared<const GreenContext>(device_, std::move(groups));
}

std::shared_ptr<const GreenContext> SmGroups::take(int sms) {
  const std::scoped_lock lock(mutex_);
  split_once();
  std::vector<Slot*> chosen;
  std::vector<CUdevResource> groups;
  for (Slot& slot : slots_) {
    if (sms <= 0 || !slot.holder.expired()) continue;
    chosen.push_back(&slot);
    groups.push_back(slot.group);
    sms -= static_cast<int>(slot.group.sm.smCount);
  }
  if (groups.empty()) return nullptr;
  auto context = std::make_shared<const GreenContext>(device_, std::move(groups));
  for (Slot* const slot : chosen) slot->holder = context;
  return context;
}

}  // namespace infill
