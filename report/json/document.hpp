#pragma once

#include <string>
#include <vector>

#include <infill/gpu.hpp>

#include "base/json.hpp"

namespace infill {

[[nodiscard]] Json encode_gpu(const GpuSpec& gpu);

/// Prints a command's --json document: the format version, the warnings, and the keys of `body`.
/// Other programs rely on the keys of every document, so add keys but never rename one.
void print_document(const Json& body, const std::vector<std::string>& warnings);

}  // namespace infill
