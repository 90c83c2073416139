#include "runtime/cuda/work_catalog.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/scaling/scaling_model.hpp"
#include "runtime/cuda/handles.hpp"
#include "runtime/dispatch/request_demand.hpp"

namespace infill {
namespace {

// The cache is cleared at this size, so that launch shapes that vary with the input cannot grow it
// without bound.
constexpr std::size_t max_launch_shapes = 16384;

// Returns a key that is equal for a launch and for CUPTI's record of it. CUPTI reports no fewer
// than 16 registers, and a cluster shape that was compiled in is not part of the launch.
KernelKey comparable(std::string name, Footprint footprint) {
  footprint.registers = std::max(footprint.registers, 16);
  footprint.cluster = {};
  return {std::move(name), footprint};
}

// Returns the first estimate for a tenant's closures: the profile's median request, if it has any.
std::shared_ptr<WorkEstimate> typical_request(const std::optional<Profile>& profile, int min_sms,
                                              const std::shared_ptr<ProfileTrust>& trust) {
  if (!profile || profile->requests.empty()) {
    return std::make_shared<WorkEstimate>(Demand{.min_sms = min_sms});
  }
  std::vector<Demand> demands;
  for (const auto& request : profile->requests) {
    demands.push_back(closure_demand(*profile, request));
  }
  const auto median = demands.begin() + (std::ssize(demands) / 2);
  std::ranges::nth_element(demands, median, {}, &Demand::duration);
  median->min_sms = min_sms;
  return std::make_shared<WorkEstimate>(*median, trust);
}

// Checks the arguments against the kernel's parameters. The driver follows the kernel's own
// parameter list, and would read past the end of a shorter list of arguments.
void check_arguments(const KernelLaunch& kernel, const std::string& name,
                     const std::vector<std::size_t>& parameters) {
  std::size_t count = 0;
  bool match = true;
  kernel.for_each_argument([&](std::span<const std::byte> argument) {
    match &= count < parameters.size() && parameters[count] == argument.size();
    ++count;
  });
  if (match && count == parameters.size()) return;
  std::vector<std::size_t> sizes;
  kernel.for_each_argument([&](auto argument) { sizes.push_back(argument.size()); });
  throw InputError(fmt::format(
      "kernel {} takes parameters of [{}] bytes, and was given arguments of [{}]. Give each "
      "argument its parameter's own type",
      short_name(name), fmt::join(parameters, ", "), fmt::join(sizes, ", ")));
}

ElasticShape elastic_shape(Function function, const Extent& extent, const std::string& name) {
  const auto& [items, max_threads, shared_per_thread] = extent;
  const Bytes max_shared =
      function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (items < 1 || max_threads < 32 || max_threads % 32 != 0 || shared_per_thread < 0 ||
      shared_per_thread > max_shared / 32) {
    throw InputError(fmt::format(
        "elastic kernel {} needs at least 1 item, a multiple of 32 for max_threads, and at most {} "
        "bytes of shared memory for each thread. Correct its extent",
        short_name(name), max_shared / 32));
  }
  const Bytes threads =
      std::min({Bytes{max_threads}, max_shared / std::max<Bytes>(1, shared_per_thread),
                Bytes{function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)}});
  const Footprint fixed = footprint_of(function, {});
  return {items, static_cast<std::uint32_t>(threads / 32 * 32), fixed.registers, fixed.shared_bytes,
          shared_per_thread};
}

bool is_whole_clusters(const Dim3& grid, const Dim3& cluster) {
  return cluster.count() > 0 && grid.x % cluster.x == 0 && grid.y % cluster.y == 0 &&
         grid.z % cluster.z == 0;
}

}  // namespace

WorkCatalog::WorkCatalog(GpuSpec gpu, const std::optional<Profile>& profile,
                         bool closures_may_narrow, ProfileTrust::Warn warn)
    : gpu_(std::move(gpu)),
      trust_(std::make_shared<ProfileTrust>(profile ? profile->source : Source::estimated,
                                            std::move(warn))),
      closure_min_sms_(closures_may_narrow ? 1 : Demand::whole_device) {
  std::optional<Profile> here;
  if (profile) {
    // A profile from another card still gives the kernels' footprints, but not their times.
    here = retarget(*profile, gpu_);
    if (!same_card(profile->gpu, gpu_)) {
      trust_->withdraw(
          fmt::format("it is of {}, and this card is {}", printable(profile->gpu.name), gpu_.name));
    }
    for (const KernelProfile& kernel : here->kernels) {
      profiled_[comparable(kernel.name, kernel.footprint)] = {
          kernel_demand(kernel, std::chrono::round<Duration>(kernel.mean()), gpu_),
          needed_room(kernel, gpu_),
          kernel.scaling.source == Source::measured || kernel.counters != Counters{}};
    }
  }
  closures_ = typical_request(here, closure_min_sms_, trust_);
}

void WorkCatalog::check_profile(std::span<const KernelKey> kernels, std::optional<Duration> seen,
                                bool alone) const {
  if (profiled_.empty() || kernels.empty()) return;
  std::size_t missing = 0;
  Duration profiled{};
  for (const KernelKey& kernel : kernels) {
    const Profiled* const found = find(kernel);
    missing += found == nullptr ? 1 : 0;
    if (found != nullptr) profiled += found->demand.duration;
  }
  if (2 * missing > kernels.size()) {
    trust_->withdraw(
        fmt::format("it lacks {} of the warm-up's {} kernels", missing, kernels.size()));
  } else if (seen && judge_time(profiled, *seen, alone && missing == 0) == Verdict::differs) {
    trust_->withdraw(profiled, *seen);
  }
}

void WorkCatalog::learn_closures(Demand shape, Duration time, TimeAlone alone) {
  shape.min_sms = closure_min_sms_;
  auto estimate = std::make_shared<WorkEstimate>(shape);
  estimate->observe(time, true);  // A first run is cold, so a faster one soon replaces it.
  estimate->time_alone = std::move(alone);
  const std::scoped_lock lock(mutex_);
  closures_ = std::move(estimate);
}

bool WorkCatalog::knows_closures() {
  const std::scoped_lock lock(mutex_);
  return closures_->demand().known;
}

CudaWork::Pointer WorkCatalog::describe(std::span<const KernelLaunch> kernels) {
  if (kernels.empty()) throw InputError("a request needs at least one kernel");
  CudaWork::Pointer work = CudaWork::make();
  work->kernels.assign(kernels.begin(), kernels.end());
  const std::scoped_lock lock(mutex_);
  for (const KernelLaunch& kernel : kernels) work->add_step(look_up(kernel));
  return work;
}

CudaWork::Pointer WorkCatalog::describe(Closure&& closure) {
  if (!closure) throw InputError("the closure is empty");
  CudaWork::Pointer work = CudaWork::make();
  work->is_closure = true;
  work->closure = std::move(closure);
  const std::scoped_lock lock(mutex_);
  work->add_step(closures_);
  return work;
}

GraphPlan::Nodes WorkCatalog::learn(std::span<const GraphNode> nodes,
                                    std::span<const Duration> times) const {
  GraphPlan::Nodes learned;
  for (const GraphNode& node : nodes) {
    const auto time = times.empty() ? std::nullopt : std::optional(times[learned.size()]);
    Demand shape = shape_of(node, time);
    if (!node.is_plain_kernel)
      shape.min_sms = Demand::whole_device;  // Only plain kernels are rebuilt for a lane.
    const bool is_profiled = !time && node.is_kernel() && find(node.kernel) != nullptr;
    learned.push_back(is_profiled ? std::make_shared<WorkEstimate>(shape, trust_)
                                  : std::make_shared<WorkEstimate>(shape));
    if (time) learned.back()->assume(*time);
  }
  return learned;
}

const WorkCatalog::Profiled* WorkCatalog::find(const KernelKey& kernel) const {
  const auto found = profiled_.find(comparable(kernel.name, kernel.footprint));
  return found != profiled_.end() ? &found->second : nullptr;
}

Demand WorkCatalog::shape_of(const GraphNode& node, std::optional<Duration> time) const {
  if (!node.is_kernel()) return node.holds_a_graph() ? Demand{} : idle_demand({});
  const Profiled* const profiled = find(node.kernel);
  if (profiled != nullptr && (!time || (profiled->has_measured_loads && trust_->is_trusted()))) {
    return profiled->demand;
  }
  const auto& [name, footprint] = node.kernel;
  if (!time || occupancy(footprint, gpu_).blocks_per_sm == 0)
    return kernel_demand(footprint, {}, gpu_);
  // A scaling curve depends on the kernel's time, so each node gets a curve of its own.
  KernelProfile kernel{.name = name, .footprint = footprint, .launches = 1, .total = *time};
  predict_scaling(kernel, gpu_);
  return kernel_demand(kernel, *time, gpu_);
}

const WorkCatalog::FunctionInfo& WorkCatalog::inspect(Function function) {
  if (const auto known = functions_.find(function); known != functions_.end()) return known->second;
  if (function == nullptr) throw InputError("the kernel's function is null");

  // Load the kernel now. A lazy load at its first launch could stall the dispatcher until the whole
  // GPU drained.
  INFILL_CU(cuFuncLoad, function);
  FunctionInfo info{function_name(function), {}, required_cluster(function, gpu_)};
  while (true) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const CUresult result =
        driver().cuFuncGetParamInfo(function, info.parameter_sizes.size(), &offset, &size);
    // Asking past the last parameter is the only way to count the parameters.
    if (result == CUDA_ERROR_INVALID_VALUE) break;
    check_cuda(result, "cuFuncGetParamInfo");
    info.parameter_sizes.push_back(size);
  }
  return functions_[function] = std::move(info);
}

std::shared_ptr<WorkEstimate> WorkCatalog::look_up(const KernelLaunch& kernel) {
  const FunctionInfo& info = inspect(kernel.function());
  check_arguments(kernel, info.name, info.parameter_sizes);
  const std::tuple key(kernel.function(), kernel.geometry(), kernel.extent());
  if (const auto known = launches_.find(key); known != launches_.end()) return known->second;
  std::shared_ptr<WorkEstimate> estimate = learn(kernel, info);
  if (launches_.size() >= max_launch_shapes) launches_.clear();
  return launches_[key] = std::move(estimate);
}

std::shared_ptr<WorkEstimate> WorkCatalog::learn(const KernelLaunch& kernel,
                                                 const FunctionInfo& info) const {
  const Geometry& geometry = kernel.geometry();
  std::optional<ElasticShape> elastic;
  if (const auto& extent = kernel.extent()) {
    elastic = elastic_shape(kernel.function(), *extent, info.name);
  }
  Footprint footprint = elastic ? elastic_footprint(*elastic, 1, gpu_.sms, gpu_)
                                : footprint_of(kernel.function(), geometry);
  if (footprint.cluster == Dim3{}) footprint.cluster = info.cluster;

  const std::int64_t wave = std::int64_t{occupancy(footprint, gpu_).blocks_per_sm} * gpu_.sms;
  if (geometry.dynamic_shared < 0 || wave == 0 ||
      !is_whole_clusters(footprint.grid, footprint.cluster) ||
      (elastic && footprint.cluster != Dim3{}) ||
      (geometry.cooperative && footprint.grid.count() > wave)) {
    throw InputError(fmt::format(
        "{}kernel {} cannot launch on {} with {} blocks of {} threads, {} registers each, {} bytes "
        "of shared memory and {} blocks to a cluster. Correct its geometry",
        geometry.cooperative ? "cooperative " : "", short_name(info.name), gpu_.name,
        footprint.grid.count(), footprint.block.count(), footprint.registers,
        footprint.shared_bytes, footprint.cluster.count()));
  }

  const Profiled* const profiled = find({info.name, footprint});
  const bool is_profiled = profiled != nullptr;
  Demand shape = is_profiled ? profiled->demand : kernel_demand(footprint, {}, gpu_);
  if (geometry.cooperative) shape.min_sms = Demand::whole_device;
  if (elastic) {
    shape.min_sms = 1;
    shape.needed = is_profiled ? profiled->needed_room : 1;
  }
  auto estimate = is_profiled ? std::make_shared<WorkEstimate>(shape, trust_)
                              : std::make_shared<WorkEstimate>(shape);
  estimate->elastic = elastic;
  estimate->cluster_blocks = static_cast<int>(footprint.cluster.count());
  return estimate;
}

}  // namespace infill
