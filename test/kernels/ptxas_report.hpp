#pragma once

#include <map>
#include <string>

namespace infill::test {

struct CompiledKernel {
  int registers = 0;
  int static_shared = 0;
};

/// Returns what `ptxas -v` reported for each of our kernels on sm_90, by mangled name.
[[nodiscard]] const std::map<std::string, CompiledKernel>& compiled_kernels();

}  // namespace infill::test
