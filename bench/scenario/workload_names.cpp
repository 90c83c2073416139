#include "bench/scenario/workload_names.hpp"

#include "base/errors.hpp"

namespace infill {

std::filesystem::path library_in(std::string_view workload) {
  if (workload.starts_with(builtin_prefix) || workload.starts_with("host:")) return {};
  if (workload.ends_with(".so")) return workload;
  const std::size_t end = workload.rfind(".so:");
  const bool has_size =
      end != std::string_view::npos && workload.find('/', end) == std::string_view::npos;
  return has_size ? workload.substr(0, end + 3) : std::string_view();
}

bool has_code(std::string_view workload) {
  return workload.starts_with(builtin_prefix) || !library_in(workload).empty();
}

const kernels::Recipe* recipe_of(const std::string& workload) {
  if (workload.starts_with(builtin_prefix))
    return &kernels::find_builtin(workload.substr(builtin_prefix.size()));
  const std::filesystem::path library = library_in(workload);
  if (library.empty()) return nullptr;
  const std::string size = workload.substr(std::min(workload.size(), library.native().size() + 1));
  return with_context(library.string(), [&] { return &kernels::load_workload(library, size); });
}

std::string workload_of(const kernels::Recipe& recipe) {
  if (recipe.library.empty()) return std::string(builtin_prefix) + recipe.name;
  return recipe.library.string() + (recipe.size_name.empty() ? "" : ":" + recipe.size_name);
}

}  // namespace infill
