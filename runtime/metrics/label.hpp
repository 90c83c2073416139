#pragma once

#include <string>
#include <string_view>

namespace infill {

/// Returns `name="value"` for Prometheus's text format, with the value escaped.
[[nodiscard]] inline std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

}  // namespace infill
