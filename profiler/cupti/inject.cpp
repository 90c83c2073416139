// `infill record` has the CUDA driver load this library into the recorded program.

#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "base/process/shared_library.hpp"
#include "profiler/cupti/decode.hpp"
#include "profiler/cupti/spool_session.hpp"

namespace {

infill::SpoolSession* session = nullptr;
pid_t owner = 0;

void finish() {
  // A forked child inherits this handler, but neither the flushing thread nor a working CUDA.
  if (getpid() == owner) delete session;
}

}  // namespace

/// Starts the recording. The driver calls this function from cuInit. It always reports success:
/// whatever goes wrong, the program runs on, and `infill record` tells the user afterwards.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() try {
  const char* const spool = std::getenv(infill::spool_variable);  // NOLINT(concurrency-mt-unsafe)
  if (spool == nullptr || session != nullptr) return 1;
  try {
    session = new infill::SpoolSession(spool);
    owner = getpid();
    if (std::atexit(finish) != 0) throw std::runtime_error("the last records may be missing");
  } catch (const std::exception& error) {
    infill::append_to_spool(spool, infill::problem_line(error.what()));
  }
  return 1;
} catch (...) {
  return 1;  // There was not even the memory to report the problem.
}

/// Connects NVTX to CUPTI. NVTX calls this function at its first use in each library, which may be
/// before CUDA starts. Naming CUPTI itself in NVTX_INJECTION64_PATH could load a second copy of it.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    const void* (*get_table)(unsigned)) {
  try {
    const auto initialize = infill::find_function<decltype(&InitializeInjectionNvtx2)>(
        infill::cupti().library, "InitializeInjectionNvtx2");
    return initialize != nullptr ? initialize(get_table) : 0;
  } catch (const std::exception&) {
    return 0;  // InitializeInjection reports that CUPTI is missing.
  }
}
