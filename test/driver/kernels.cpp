// Implements the test driver's modules, functions and kernel launches.

#include <algorithm>
#include <chrono>
#include <cstring>
#include <span>

#include "test/driver/state.hpp"

using namespace infill::test_driver;

namespace {

std::uint64_t to_ns(Clock::time_point time) {
  return static_cast<std::uint64_t>(time.time_since_epoch().count());
}

int registers_per_block(const Kernel& kernel, std::int64_t threads) {
  return (kernel.registers + 7) / 8 * 8 * static_cast<int>((threads + 31) / 32 * 32);
}

void check_geometry(const Kernel& kernel, const infill::Geometry& geometry) {
  const auto& [grid, block, dynamic_shared, cluster, cooperative] = geometry;
  require(grid.count() > 0 && grid.x < (1U << 31U) && grid.y <= 65535 && grid.z <= 65535,
          CUDA_ERROR_INVALID_VALUE, "an impossible grid");
  require(block.count() > 0 && block.count() <= 1024 && block.z <= 64, CUDA_ERROR_INVALID_VALUE,
          "an impossible block");
  require(registers_per_block(kernel, block.count()) <= 65536, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
          "too many registers");
  require(kernel.static_shared + dynamic_shared <= 227 * infill::KiB, CUDA_ERROR_INVALID_VALUE,
          "too much shared memory");
}

int blocks_per_sm(const Kernel& kernel, std::int64_t threads) {
  return std::min(
      {32, static_cast<int>(2048 / threads), 65536 / registers_per_block(kernel, threads)});
}

Launch read_launch(const CUlaunchConfig& c, CUfunction handle, const Kernel& kernel) {
  Launch launch{.kernel = kernel,
                .function = handle,
                .geometry = {{c.gridDimX, c.gridDimY, c.gridDimZ},
                             {c.blockDimX, c.blockDimY, c.blockDimZ},
                             c.sharedMemBytes,
                             {std::max(1U, kernel.cluster)}},
                .sms = state().contexts.at(find_stream(c.hStream).context).sms};
  launch.attributes.assign(c.attrs, c.attrs + c.numAttrs);
  if (state().green_leaks) launch.sms.set();
  for (const auto& attribute : std::span(c.attrs, c.numAttrs)) {
    const auto& [x, y, z] = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) launch.geometry.cluster = {x, y, z};
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      launch.geometry.cooperative = attribute.value.cooperative != 0;
    }
  }
  check_geometry(kernel, launch.geometry);
  return launch;
}

int active_clusters(const Launch& launch) {
  return static_cast<int>(static_cast<std::int64_t>(launch.sms.count()) /
                          launch.geometry.cluster.count()) *
         blocks_per_sm(launch.kernel, launch.geometry.block.count());
}

void load_lazily(Function& function) {
  State& s = state();
  // Copies and frees stay queued until someone polls, where a card would long have finished them.
  const auto is_busy = [](const auto& stream) {
    return std::ranges::any_of(stream.second.queue,
                               [](auto& next) { return next.launch != nullptr; });
  };
  if (!function.loaded && std::ranges::any_of(s.streams, is_busy)) {
    require(s.lazy_load_stalls, CUDA_ERROR_INVALID_VALUE, "a lazy load waits for the GPU to drain");
    s.is_loading = true;
    run_all();
    s.is_loading = false;
    released().notify_all();
  }
  function.loaded = true;
}

void wait_while_blocked(const std::string& name, CUstream stream) {
  State& s = state();
  if (!s.blocking.contains(name)) return;
  Context& context = s.contexts.at(find_stream(stream).context);
  context.is_in_launch = true;
  ++s.blocked_launches;
  while (s.blocking.contains(name)) released().wait(state_mutex());
  --s.blocked_launches;
  context.is_in_launch = false;
}

template <class Body>
CUresult on_function(const char* name, CUfunction function, Body body) {
  return call(name, Needs::context, [&] { body(find(state().functions, function)->second); });
}

}  // namespace

void infill::test_driver::stamp(Launch& launch, CUstream stream, std::uint32_t correlation) {
  launch.stream = stream;
  launch.device = current_device();
  launch.thread = std::this_thread::get_id();
  launch.priority = find_stream(stream).priority;
  launch.correlation = correlation;
  launch.launched_ns = to_ns(Clock::now());
}

void infill::test_driver::run_kernel(Operation& operation, Clock::time_point start,
                                     Clock::duration duration) {
  const Launch& launch = *operation.launch;
  std::vector<void*> addresses;
  addresses.reserve(operation.arguments.size());
  for (auto& argument : operation.arguments) addresses.push_back(argument.data());
  const bool is_timed = duration > Clock::duration{};
  if (!is_timed) start = Clock::now();
  if (launch.kernel.body) launch.kernel.body(launch, addresses.data());
  if (!state().observer) return;
  state().observer(launch, to_ns(start), to_ns(is_timed ? start + duration : Clock::now()));
}

// infill's own kernels come as a fatbin. Kernels that a framework compiles at run time come as a
// cubin or as PTX, and compute nothing on the test driver.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call("cuModuleLoadData", Needs::context, [&] {
    const std::string_view magic(static_cast<const char*>(image), 4);
    const bool is_ours = magic == "\x50\xED\x55\xBA";
    require(is_ours || magic == "\177ELF" || magic.starts_with("//"), CUDA_ERROR_INVALID_IMAGE,
            "not a fatbin, a cubin or PTX");
    state().modules[*module = state().new_handle<CUmodule>()] = is_ours;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call("cuModuleUnload", Needs::teardown, [&] {
    state().modules.erase(find(state().modules, module));
    std::erase_if(state().functions,
                  [&](const auto& entry) { return entry.second.module == module; });
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call("cuModuleGetFunction", Needs::context, [&] {
    const bool is_ours = find(state().modules, module)->second;
    const auto kernel = std::ranges::find(module_kernels(), name, &Kernel::name);
    require(!is_ours || kernel != module_kernels().end(), CUDA_ERROR_NOT_FOUND, "no such kernel");
    *function = state().new_handle<CUfunction>();
    state().functions[*function] = {is_ours ? *kernel : Kernel{name}, true, module};
  });
}

CUresult cuFuncLoad(CUfunction function) {
  return on_function("cuFuncLoad", function, [](Function& f) { f.loaded = true; });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return on_function("cuFuncGetName", function,
                     [&](Function& f) { *name = f.kernel.name.c_str(); });
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset,
                            std::size_t* size) {
  return on_function("cuFuncGetParamInfo", function, [&](Function& f) {
    require(index < f.kernel.parameters.size(), CUDA_ERROR_INVALID_VALUE, nullptr);
    *offset = 0;
    for (std::size_t i = 0; i < index; ++i) *offset += f.kernel.parameters[i];
    *size = f.kernel.parameters[index];
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return on_function("cuFuncGetAttribute", function, [&](Function& f) {
    const std::map<CUfunction_attribute, int> attributes = {
        {CU_FUNC_ATTRIBUTE_NUM_REGS, f.kernel.registers},
        {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 0},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, f.kernel.static_shared},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (48 * 1024) - f.kernel.static_shared},
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
         std::min(1024, 65536 / registers_per_block(f.kernel, 32) * 32)},
        {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, f.kernel.cluster},
        {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 0},
        {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 0}};
    *value = find(attributes, attribute)->second;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     std::size_t /*dynamic_shared*/) {
  return on_function("cuOccupancyMaxActiveBlocksPerMultiprocessor", function,
                     [&](Function& f) { *blocks = blocks_per_sm(f.kernel, threads); });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function,
                                      const CUlaunchConfig* config) {
  return on_function("cuOccupancyMaxActiveClusters", function, [&](Function& f) {
    *clusters = active_clusters(read_launch(*config, function, f.kernel));
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** /*extra*/) {
  return on_function("cuLaunchKernelEx", function, [&](Function& f) {
    const CUlaunchConfig& given = *config;
    wait_while_blocked(f.kernel.name, given.hStream);
    const auto launch = std::make_shared<Launch>(read_launch(given, function, f.kernel));
    stamp(*launch, given.hStream, ++state().correlations);
    require(!launch->geometry.cooperative || launch->sms.all(), CUDA_ERROR_INVALID_VALUE,
            "a cooperative launch may hang on a green context");
    require(active_clusters(*launch) > 0, CUDA_ERROR_INVALID_CLUSTER_SIZE, "no cluster fits");
    require(arguments != nullptr || f.kernel.parameters.empty(), CUDA_ERROR_INVALID_VALUE,
            "no arguments");
    load_lazily(f);

    Operation operation{.type = CU_GRAPH_NODE_TYPE_KERNEL, .launch = launch};
    for (const std::size_t size : f.kernel.parameters) {
      const auto* const bytes =
          static_cast<const std::byte*>(arguments[operation.arguments.size()]);
      operation.arguments.emplace_back(bytes, bytes + size);
    }
    enqueue(given.hStream, std::move(operation));
  });
}
