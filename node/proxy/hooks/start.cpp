// Catches the start of the driver, and the lookups through which CUDA runtimes find its functions.

#include <cstdio>
#include <span>

#include "node/proxy/hooks/hook.hpp"
#include "node/proxy/process.hpp"

// The linker defines these at the two ends of the section that holds the hooks.
extern "C" [[gnu::visibility("hidden")]] infill::proxy::Hook __start_infill_hooks;
extern "C" [[gnu::visibility("hidden")]] infill::proxy::Hook __stop_infill_hooks;

namespace infill::proxy {
namespace {

std::atomic<bool> is_in_use = false;  // Whether the program has come through the proxy at all.

CUresult start_driver(const Call& call, unsigned /*flags*/) {
  is_in_use = true;
  const CUresult result = call();
  if (result == CUDA_SUCCESS) Process::start();
  return result;
}

// The driver picks the variant for the version and the flags that were asked for. Ours is then
// found by that variant's address, so the signatures cannot differ.
constexpr auto find_function = [](const Call& call, const char* /*name*/, void** function,
                                  auto...) {
  is_in_use = true;
  const CUresult result = call();
  if (result != CUDA_SUCCESS || function == nullptr || *function == nullptr) return result;
  for (Hook& hook : std::span(&__start_infill_hooks, &__stop_infill_hooks)) {
    if (hook.real.address() != *function) continue;
    *function = reinterpret_cast<void*>(hook.ours);
    break;
  }
  return result;
};

}  // namespace

INFILL_HOOK(cuInit, PFN_cuInit_v2000, 1, start_driver)
INFILL_HOOK(cuGetProcAddress, PFN_cuGetProcAddress_v11030, 4, find_function)
INFILL_HOOK(cuGetProcAddress_v2, PFN_cuGetProcAddress_v12000, 5, find_function)

}  // namespace infill::proxy

/// The real driver calls this as it starts, because CUDA_INJECTION64_PATH names the proxy. If the
/// program did not get there through the proxy, the user and the daemon are told.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  using namespace infill::node;
  const std::optional<Terms> terms = terms_of_environment();
  if (infill::proxy::is_in_use || !terms) return 1;
  std::ignore = ::dprintf(STDERR_FILENO,
                          "infill: warning: process %d bypasses the proxy, so it is neither gated "
                          "nor limited. It opened the driver by its path, or lost LD_PRELOAD\n",
                          ::getpid());
  const Hello hello{.kind = Hello::Kind::bypass, .terms = *terms};
  // The socket stays open, and the daemon lists the process until it closes.
  send_packet(connect_to(variable(socket_variable)).release(), &hello, sizeof hello);
  return 1;
}
