#pragma once

#include <functional>
#include <set>
#include <vector>

#include "kernels/catalog.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/green.hpp"
#include "runtime/graph/nodes.hpp"

namespace infill::probes {

/// A green context with one stream.
class GreenLane {
 public:
  GreenLane(CUdevice device, CUdevResource sms) : context_(device, {sms}) {}

  [[nodiscard]] CUstream stream() const noexcept { return stream_.get(); }

 private:
  GreenContext context_;
  OwnedStream stream_ = context_.make_stream();
};

/// What `enqueue` puts on `stream`, as a graph that is ready to launch.
[[nodiscard]] OwnedGraphExec capture(CUstream stream, const std::function<void()>& enqueue);

/// What every probe starts from: a GPU's primary context, current, with a stream and the probe
/// kernels.
class ProbeContext {
 public:
  explicit ProbeContext(int ordinal = 0);

  [[nodiscard]] const PrimaryContext& primary() const noexcept { return context_; }
  [[nodiscard]] CUdevice device() const noexcept { return context_.device(); }
  [[nodiscard]] const GpuSpec& gpu() const noexcept { return gpu_; }
  [[nodiscard]] CUstream stream() const noexcept { return stream_.get(); }

  [[nodiscard]] CUdevResource all_sms() const { return infill::all_sms(device()); }
  [[nodiscard]] Split split(unsigned sms, unsigned most) const {
    return split_sms(device(), sms, most);
  }

  /// Loads probe_kernels.cu once more, so that none of its kernels has been used yet.
  [[nodiscard]] static OwnedModule load_kernels();
  /// One of probe_kernels.cu.
  [[nodiscard]] CUfunction function(const char* name) const { return get_function(module_, name); }
  [[nodiscard]] KernelLaunch empty_kernel() const;
  /// One block that stays for `time`.
  [[nodiscard]] KernelLaunch spin_kernel(Micros time) const;
  /// Four waves of blocks that fill every SM and stay for `time`. `sms_seen` then says which SMs
  /// they reached.
  [[nodiscard]] KernelLaunch survey_kernel(Micros time = Micros(20)) const;
  [[nodiscard]] std::set<unsigned> sms_seen(CUstream stream) const;

  /// The built-in workloads that are plain kernels.
  [[nodiscard]] static std::vector<kernels::Builtin> plain_workloads();
  /// Returns the workload of this name, or on the test driver its smallest size.
  [[nodiscard]] static const kernels::Builtin& workload(std::string_view name);
  /// Returns all that can load here, in their small and large sizes. On the test driver, it returns
  /// the tiny ones, which leaves Thrust's out.
  [[nodiscard]] static std::vector<kernels::Builtin> all_workloads();

 private:
  [[nodiscard]] KernelLaunch sm_id_kernel(Geometry geometry, Micros time) const;

  PrimaryContext context_;
  ContextScope scope_{context_};
  GpuSpec gpu_;
  OwnedStream stream_;
  OwnedModule module_;
  unsigned survey_blocks_;
  OwnedMemory ids_;
};

}  // namespace infill::probes
