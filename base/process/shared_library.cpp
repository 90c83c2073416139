#include "base/process/shared_library.hpp"

#include <glob.h>

#include <cstdlib>
#include <sstream>
#include <vector>

namespace infill {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): neither call has a safer form.
std::string environment_value(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> files_matching(const std::string& pattern) {
  std::vector<std::string> paths;
  glob_t found{};
  if (::glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  return paths;
}
// NOLINTEND(concurrency-mt-unsafe)

// Returns the folders that may hold a toolkit or a Python environment.
std::vector<std::string> install_prefixes() {
  std::vector<std::string> prefixes = {environment_value("CUDA_HOME"), "/usr/local/cuda*",
                                       environment_value("VIRTUAL_ENV"),
                                       environment_value("CONDA_PREFIX")};
  std::istringstream folders(environment_value("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.starts_with('/')) prefixes.push_back(folder + "/..");
  }
  prefixes.emplace_back(INFILL_CUDA_ROOT);
  std::erase(prefixes, "");
  return prefixes;
}

// Returns patterns for the folders to search. The wheels for CUDA 13 share nvidia/cu13/lib, and
// each one for CUDA 12 has a folder of its own, such as nvidia/cuda_cupti/lib.
std::vector<std::string> library_folders() {
  std::vector<std::string> folders;
  // When pip has installed infill, this code lies a few folders below the same site-packages.
  if (Dl_info self{}; dladdr(reinterpret_cast<void*>(&open_cuda_library), &self) != 0) {
    const std::string file = self.dli_fname;
    const std::string marker = "-packages/";
    if (const std::size_t at = file.rfind(marker); at != std::string::npos) {
      folders.push_back(file.substr(0, at + marker.size()) + "nvidia/*/lib");
    }
  }
  for (const std::string& prefix : install_prefixes()) {
    folders.push_back(prefix +
                      "/{lib64,lib,extras/CUPTI/lib64,lib/python3*/*-packages/nvidia/*/lib}");
  }
  return folders;
}

}  // namespace

void* open_cuda_library(const std::string& file_name) {
  // `dlopen` returns a copy that is already loaded, wherever it came from, before it searches.
  if (void* const library = dlopen(file_name.c_str(), RTLD_NOW)) return library;
  for (std::string& folder : library_folders()) {
    for (const std::string& path : files_matching(folder.append("/").append(file_name))) {
      if (void* const library = dlopen(path.c_str(), RTLD_NOW)) return library;
    }
  }
  // This call fails again, so that `loader_error` reports the reason from the default search.
  return dlopen(file_name.c_str(), RTLD_NOW);
}

}  // namespace infill
