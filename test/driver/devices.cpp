// Implements the test driver's start-up, device queries and primary contexts.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <cudaTypedefs.h>

#include "runtime/cuda/driver_functions.hpp"
#include "test/driver/state.hpp"

using namespace infill::test_driver;

// infill looks for this symbol, so that it never labels a figure from the test driver as measured.
extern "C" const int infill_test_driver;
const int infill_test_driver = 1;

// Kills the context, as a kernel's illegal access would. Python's tests call this through ctypes.
extern "C" void infill_test_driver_fault() {
  const std::scoped_lock lock(state_mutex());
  state().sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  released().notify_all();
}

namespace {

// Returns the device's primary context, which is in `State::contexts` only while it is retained.
CUcontext primary_context(CUdevice device) {
  static std::array<char, 8> anchors;
  return reinterpret_cast<CUcontext>(&anchors.at(static_cast<std::size_t>(device)));
}

template <class Body>
CUresult on_device(const char* function, CUdevice device, Body body, Needs needs = Needs::init) {
  return call(function, needs, [&] {
    require(device >= 0 && device < state().devices, CUDA_ERROR_INVALID_DEVICE, "no such device");
    body();
  });
}

// NOLINTBEGIN(concurrency-mt-unsafe): as the real driver does.
bool is_hidden() {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible != '0';
}

void inject() {
  const char* const path = std::getenv("CUDA_INJECTION64_PATH");
  void* const library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (library != nullptr) reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
}
// NOLINTEND(concurrency-mt-unsafe)

// Returns the newest version of the function that this library has, or null.
void* newest_function(const std::string& name, bool is_per_thread) {
  Dl_info self{};
  dladdr(&infill_test_driver, &self);
  void* const library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  for (const char* suffix : {is_per_thread ? "_ptsz" : "_v4", "_v4", "_v3", "_v2", ""}) {
    if (void* const function = dlsym(library, (name + suffix).c_str())) return function;
  }
  return nullptr;
}

}  // namespace

CUresult cuGetProcAddress(const char* symbol, void** pfn, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  if (is_lenient()) {
    *pfn = newest_function(symbol, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
    if (status != nullptr)
      *status =
          *pfn != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
  }
  // The cast compiles only if that version's PFN_ type is the signature that cuda.h declares.
#define INFILL_ENTRY(name, since) \
  {#name, {since, reinterpret_cast<void*>(static_cast<PFN_##name##_v##since>(&(name)))}},
  static const std::map<std::string, std::pair<int, void*>> entries = {
      INFILL_DRIVER_FUNCTIONS(INFILL_ENTRY)};
  return call("cuGetProcAddress", Needs::nothing, [&] {
    const auto entry = entries.find(symbol);
    *pfn = nullptr;
    if (entry == entries.end()) return;
    require(version == entry->second.first, CUDA_ERROR_INVALID_VALUE,
            "not the version of the signature in use");
    *pfn = entry->second.second;
  });
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("TEST_DRIVER_VERSION", 13000);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  static const std::map<CUresult, const char*> names = {
      {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
  *name = names.contains(error) ? names.at(error) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "from the test driver";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  bool is_first = false;
  const CUresult result = call("cuInit", Needs::nothing, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    require(!is_hidden(), CUDA_ERROR_NO_DEVICE, nullptr);
    is_first = !std::exchange(state().initialised, true);
  });
  if (is_first) {
    refuse_calls_in_children();
    inject();
  }
  return result;
}

CUresult cuDeviceGetCount(int* count) {
  return call("cuDeviceGetCount", Needs::init, [&] { *count = state().devices; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return on_device("cuDeviceGet", ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return on_device("cuDeviceGetUuid", device, [&] {
    *uuid = {{0x7E, 0x57}};
    uuid->bytes[15] = static_cast<char>(device);
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return on_device("cuDeviceGetName", device, [&] {
    std::strncpy(name, "H100 of infill's test driver", static_cast<std::size_t>(length));
  });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  return on_device("cuDeviceTotalMem", device, [&] { *bytes = total_memory; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  static const std::map<CUdevice_attribute, int> attributes = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT},
      {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0},
      {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0},
      {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, sm_count},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 * 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 * 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'980'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2'619'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120}};
  return on_device("cuDeviceGetAttribute", device, [&] {
    require(attributes.contains(attribute), CUDA_ERROR_INVALID_VALUE, nullptr);
    *value = attributes.at(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return on_device("cuDevicePrimaryCtxRetain", device, [&] {
    Context& retained = state().contexts[*context = primary_context(device)];
    retained.device = device;
    ++retained.references;
    publish_memory();
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const auto release = [&] {
    const auto context = state().contexts.find(primary_context(device));
    require(context != state().contexts.end(), CUDA_ERROR_INVALID_CONTEXT, "it was not retained");
    if (--context->second.references > 0) return;
    // What infill's runtime leaves behind must stay, so that `reset` finds the leak.
    if (is_lenient()) return destroy_context(context->first);
    state().contexts.erase(context);
  };
  return on_device("cuDevicePrimaryCtxRelease", device, release, Needs::release);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call("cuCtxPushCurrent", Needs::init, [&] {
    require(state().contexts.contains(context), CUDA_ERROR_INVALID_CONTEXT, "not a live context");
    this_thread().contexts.push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call("cuCtxPopCurrent", Needs::release, [&] {
    require(!this_thread().contexts.empty(), CUDA_ERROR_INVALID_CONTEXT, "nothing to pop");
    *context = this_thread().contexts.back();
    this_thread().contexts.pop_back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  CUcontext current = nullptr;
  if (cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != nullptr) cuCtxPopCurrent(&current);
  return context != nullptr ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call("cuCtxGetDevice", Needs::teardown, [&] { *device = current_device(); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call("cuCtxGetCurrent", Needs::init, [&] {
    *context = this_thread().contexts.empty() ? nullptr : this_thread().contexts.back();
  });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call("cuCtxGetStreamPriorityRange", Needs::context, [&] {
    *least = 0;
    *greatest = greatest_priority;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call("cuThreadExchangeStreamCaptureMode", Needs::init,
              [&] { std::swap(*mode, this_thread().capture_mode); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return on_device("cuDevicePrimaryCtxGetState", device, [&] {
    *flags = 0;
    *active = state().contexts.contains(primary_context(device)) ? 1 : 0;
  });
}

CUresult cuCtxSynchronize() {
  return call("cuCtxSynchronize", Needs::context, [] {
    // Waiting for the device invalidates its captures, in any capture mode and on any thread, since
    // it would wait for the captured streams too.
    bool ruins = false;
    for (auto& [handle, stream] : state().streams) {
      if (stream.capture && state().contexts.at(stream.context).device == current_device()) {
        ruins = stream.capture->ruined = true;
      }
    }
    require(!ruins, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "it ruins a capture");
    note_wait("cuCtxSynchronize");
    run_all();
  });
}
