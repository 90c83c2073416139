#pragma once

#include <functional>
#include <set>
#include <vector>

#include "kernels/catalog.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/green.hpp"
#include "runtime/graph/nodes.hpp"

namespace infill::probes {

/// A `GreenLane` owns a green context and one stream on it.
class GreenLane {
 public:
  GreenLane(CUdevice device, CUdevResource sms) : context_(device, {sms}) {}

  [[nodiscard]] CUstream stream() const noexcept { return stream_.get(); }

 private:
  GreenContext context_;
  OwnedStream stream_ = context_.make_stream();
};

/// Captures what `enqueue` puts on `stream`, and returns it as a graph that is ready to launch.
[[nodiscard]] OwnedGraphExec capture(CUstream stream, const std::function<void()>& enqueue);

/// A `ProbeContext` is what every probe starts from. It keeps a GPU's primary context current, and
/// holds a stream and the kernels of probe_kernels.cu.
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

  /// Loads a fresh copy of probe_kernels.cu, none of whose kernels has been used yet.
  [[nodiscard]] static OwnedModule load_kernels();
  /// Returns the kernel of this name from probe_kernels.cu.
  [[nodiscard]] CUfunction function(const char* name) const { return get_function(module_, name); }
  [[nodiscard]] KernelLaunch empty_kernel() const;
  /// Returns a launch of one block that spins for `time`.
  [[nodiscard]] KernelLaunch spin_kernel(Micros time) const;
  /// Returns a launch that fills every SM with four waves of blocks. Each block records its SM and
  /// spins for `time`.
  [[nodiscard]] KernelLaunch survey_kernel(Micros time = Micros(20)) const;
  /// Waits for `stream`, and returns the SMs on which the last `survey_kernel` ran.
  [[nodiscard]] std::set<unsigned> sms_seen(CUstream stream) const;

  /// Returns those of `all_workloads` that are plain kernels.
  [[nodiscard]] static std::vector<kernels::Recipe> plain_workloads();
  /// Returns the workload of this name, or on the test driver its smallest size.
  [[nodiscard]] static const kernels::Recipe& workload(std::string_view name);
  /// Returns the built-in workloads whose libraries can be loaded, in their small and large sizes.
  /// On the test driver it returns the tiny sizes instead, which Thrust's workloads do not have.
  [[nodiscard]] static std::vector<kernels::Recipe> all_workloads();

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
