#pragma once

#include <optional>
#include <string>
#include <vector>

#include <infill/gpu.hpp>

#include "base/json.hpp"

namespace infill {

template <class T>
[[nodiscard]] Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Returns the time as a number of microseconds, or null if there is no time.
[[nodiscard]] inline Json micros(std::optional<Duration> time) {
  return time ? Json(Micros(*time).count()) : Json();
}

[[nodiscard]] Json encode_gpu(const GpuSpec& gpu);

/// Prints a command's --json document: the format version, the warnings, and the keys of `body`.
/// Other programs rely on the keys of every document, so add keys but never rename one.
void print_document(const Json& body, const std::vector<std::string>& warnings);

}  // namespace infill
