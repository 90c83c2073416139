#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

namespace infill {

/// Why the last `dlopen` or `dlsym` on this thread failed.
[[nodiscard]] inline std::string loader_error() {
  const char* const message = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
  return message != nullptr ? message : "unknown error";
}

/// Null when `library` has no such function.
template <class Pointer>
[[nodiscard]] Pointer find_function(void* library, const char* name) noexcept {
  return reinterpret_cast<Pointer>(dlsym(library, name));
}

/// Opens one of NVIDIA's libraries, such as "libcublas.so.13", or returns null. A copy that the
/// program has loaded comes first, since two in one process would fight over the driver. Then come
/// the loader's own search, the CUDA toolkits, and NVIDIA's Python wheels for CUDA 12 and 13.
[[nodiscard]] void* open_cuda_library(const std::string& file_name);

/// A library of ours, which lies in the lib/ beside this program's bin/.
[[nodiscard]] inline std::filesystem::path companion_library(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / name;
}

}  // namespace infill
