#pragma once

#include <nlohmann/json.hpp>

#include <infill/gpu.hpp>

// What the documents of --json share.

namespace infill {

using Json = nlohmann::ordered_json;

template <class T>
[[nodiscard]] Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

[[nodiscard]] inline Json micros(std::optional<Duration> time) {
  return time ? Json(Micros(*time).count()) : Json();
}

[[nodiscard]] Json encode_gpu(const GpuSpec& gpu);

void print_document(const Json& body, const std::vector<std::string>& warnings);

}  // namespace infill
