#pragma once

#include <string>
#include <string_view>

namespace infill {

/// Returns a C++ symbol as its source spells it. Any other name comes back unchanged.
[[nodiscard]] std::string demangle(const std::string& name);

/// Returns a kernel's name without its return type, namespaces and parameters.
[[nodiscard]] std::string short_name(std::string_view name);

}  // namespace infill
