#pragma once

#include "base/process/shared_library.hpp"
#include "node/protocol/nvml_types.hpp"

namespace infill::node {

/// An `Nvml` is a session of NVIDIA's management library, which is loaded at run time.
class Nvml {
 public:
  Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
    if (!works("nvmlInit_v2")) library_ = nullptr;
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() { call("nvmlShutdown"); }

  /// Returns the function's result, or `nvml::function_not_found` if it or the library is missing.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto function =
        library_ != nullptr ? find_function<int (*)(Arguments...)>(library_, name) : nullptr;
    return function != nullptr ? function(arguments...) : nvml::function_not_found;
  }

  /// Calls the function, and returns whether it succeeded.
  template <class... Arguments>
  bool works(const char* name, Arguments... arguments) const {
    return call(name, arguments...) == nvml::success;
  }

 private:
  void* library_;
};

}  // namespace infill::node
