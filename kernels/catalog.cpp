#include "kernels/catalog.hpp"

#include <algorithm>

#include "base/embedded_file.hpp"
#include "profiler/profile/profile_file.hpp"

namespace infill {
std::span<const EmbeddedFile> builtin_profiles();  // infill_embed_files generates this function.
}  // namespace infill

namespace infill::kernels {

const Builtin& find_builtin(std::string_view name) {
  return find_named(std::span(builtins), "built-in workload", name);
}

const Builtin& smallest_like(const Builtin& builtin) noexcept {
  return *std::ranges::min_element(builtins, {}, [&](const Builtin& other) {
    return std::pair(other.kind != builtin.kind, other.size);
  });
}

Profile builtin_profile(const Builtin& builtin) {
  return parse_profile(find_named(builtin_profiles(), "built-in profile", builtin.name).text);
}

}  // namespace infill::kernels
