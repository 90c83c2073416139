#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

namespace infill {

/// Returns the reason why the last `dlopen` or `dlsym` on this thread failed.
[[nodiscard]] inline std::string loader_error() {
  const char* const message = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
  return message != nullptr ? message : "unknown error";
}

/// Returns the function called `name` in `library`, or null if there is no such function.
template <class Pointer>
[[nodiscard]] Pointer find_function(void* library, const char* name) noexcept {
  return reinterpret_cast<Pointer>(dlsym(library, name));
}

/// Opens one of NVIDIA's libraries, such as "libcublas.so.13", or returns null. A copy that the
/// program has already loaded is preferred, since two copies in one process would conflict. The
/// search goes on to the loader's own paths, the CUDA toolkits, and NVIDIA's Python wheels for CUDA
/// 12 and 13.
[[nodiscard]] void* open_cuda_library(const std::string& file_name);

/// Returns the path of one of infill's own libraries, in the lib/ beside this program's bin/.
[[nodiscard]] inline std::filesystem::path bundled_library(const char* name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / name;
}

}  // namespace infill
