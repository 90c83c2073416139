#pragma once

#include <string_view>
#include <tuple>

#include "node/proxy/call.hpp"
#include "node/proxy/driver.hpp"

// INFILL_HOOK(symbol, Pointer, count, handler) exports a function under one of the driver's names.
// `Pointer` is NVIDIA's PFN_ type for it, which has `count` parameters. The function returns
// `handler(call, arguments...)`, where `call` is the `Call` that reaches the real driver.

namespace infill::proxy {

/// A `Hook` pairs one of the driver's functions with ours. The linker gathers all the hooks in one
/// section, which `cuGetProcAddress` searches.
struct alignas(64) Hook {
  Symbol real;
  void (*ours)();
};

template <class Pointer>
struct ParametersOf;
template <class... Parameters>
struct ParametersOf<CUresult (*)(Parameters...)> {
  using Tuple = std::tuple<Parameters...>;
};
template <class Pointer, std::size_t index>
using Parameter = std::tuple_element_t<index, typename ParametersOf<Pointer>::Tuple>;

/// Returns whether the symbol is a variant for programs that are built with per-thread default
/// streams.
consteval bool is_per_thread(std::string_view symbol) {
  return symbol.ends_with("_ptsz") || symbol.ends_with("_ptds");
}

template <class Pointer, class Handler, class... Arguments>
CUresult run_hook(Hook& hook, bool is_per_thread, Handler handler, Arguments... arguments) {
  const auto real = reinterpret_cast<Pointer>(hook.real.address());
  if (real == nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  const auto forward = [&] { return real(arguments...); };
  return handler(Call(forward, hook.real.address(), is_per_thread), arguments...);
}

}  // namespace infill::proxy

// INFILL_EACH_n(M, T) expands to M(T, 0), M(T, 1) and so on, n times.
#define INFILL_EACH_0(M, T)
#define INFILL_EACH_1(M, T) M(T, 0)
#define INFILL_EACH_2(M, T) INFILL_EACH_1(M, T), M(T, 1)
#define INFILL_EACH_3(M, T) INFILL_EACH_2(M, T), M(T, 2)
#define INFILL_EACH_4(M, T) INFILL_EACH_3(M, T), M(T, 3)
#define INFILL_EACH_5(M, T) INFILL_EACH_4(M, T), M(T, 4)
#define INFILL_EACH_6(M, T) INFILL_EACH_5(M, T), M(T, 5)
#define INFILL_EACH_7(M, T) INFILL_EACH_6(M, T), M(T, 6)
#define INFILL_EACH_8(M, T) INFILL_EACH_7(M, T), M(T, 7)
#define INFILL_EACH_9(M, T) INFILL_EACH_8(M, T), M(T, 8)
#define INFILL_EACH_10(M, T) INFILL_EACH_9(M, T), M(T, 9)
#define INFILL_EACH_11(M, T) INFILL_EACH_10(M, T), M(T, 10)
#define INFILL_PARAMETER(Pointer, index) ::infill::proxy::Parameter<Pointer, index> argument##index
#define INFILL_ARGUMENT(Pointer, index) argument##index
#define INFILL_LIST(handler, ...) handler __VA_OPT__(, ) __VA_ARGS__

// cuda.h declares most of these names, some as macros, so the function gets its name from `asm`.
#define INFILL_HOOK(symbol, Pointer, count, handler)                                     \
  [[gnu::visibility("default")]] CUresult hooked_##symbol(                               \
      INFILL_EACH_##count(INFILL_PARAMETER, Pointer)) asm(#symbol);                      \
  [[gnu::section("infill_hooks"), gnu::used]] ::infill::proxy::Hook hook_##symbol{       \
      ::infill::proxy::Symbol(#symbol), reinterpret_cast<void (*)()>(&hooked_##symbol)}; \
  CUresult hooked_##symbol(INFILL_EACH_##count(INFILL_PARAMETER, Pointer)) {             \
    return ::infill::proxy::run_hook<Pointer>(                                           \
        hook_##symbol, ::infill::proxy::is_per_thread(#symbol),                          \
        INFILL_LIST(handler, INFILL_EACH_##count(INFILL_ARGUMENT, Pointer)));            \
  }
