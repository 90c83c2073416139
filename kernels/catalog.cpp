#include "kernels/catalog.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "base/embedded_file.hpp"
#include "base/process/shared_library.hpp"
#include "base/text.hpp"
#include "kernels/all_workloads.hpp"
#include "kernels/estimate.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/profile/profile_file.hpp"

namespace infill {
std::span<const EmbeddedFile> builtin_profiles();  // infill_embed_files generates this function.
}  // namespace infill

namespace infill::kernels {
namespace {

// Notes what a workload launches, and makes no data.
class Outliner final : public Builder {
 public:
  void launch(const KernelLaunch& kernel, const std::optional<Estimate>& estimate) override {
    outline.launches.push_back({kernel, estimate});
  }
  void call(std::function<void(Stream)> /*enqueue*/, const Geometry& geometry,
            const std::optional<Estimate>& estimate) override {
    outline.form = std::max(outline.form, Outline::Form::closure);
    launch(KernelLaunch(Function{}, geometry), estimate);
  }
  void capture() override { outline.form = Outline::Form::graph; }

  Outline outline;
  int outputs = 0;
  bool has_check = false;

 private:
  [[nodiscard]] bool has_data() const override { return false; }
  const void* add_input(std::span<const std::byte> /*bytes*/,
                        std::shared_ptr<const void> /*owner*/) override {
    return nullptr;
  }
  void* add_buffer(std::size_t bytes, bool is_output) override {
    // A negative count shows here as a huge one.
    if (bytes > std::size_t{1} << 40U)
      throw InputError("a buffer's count is negative, or is of over a TiB");
    outputs += is_output && bytes > 0 ? 1 : 0;
    return nullptr;
  }
  void set_check(const std::function<std::vector<std::byte>()>& /*solve*/,
                 double /*tolerance*/) override {
    has_check = true;
  }
};

void add_sizes(std::vector<Recipe>& recipes, Recipe recipe, const WorkloadSizes& sizes) {
  for (const auto& [name, size] :
       {std::pair("", sizes.large), {"small", sizes.small}, {"tiny", sizes.tiny}}) {
    if (size <= 0) continue;
    recipe.size_name = name;
    recipe.name = recipe.size_name.empty() ? recipe.kind : recipe.kind + "-" + name;
    recipe.size = size;
    recipes.push_back(recipe);
  }
}

std::vector<Recipe> read_library(const std::filesystem::path& library) {
  // The path is absolute, or else the loader would search its own folders for it.
  void* const handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW);
  if (handle == nullptr)
    throw InputError("it does not load as a shared library: " + loader_error());
  const auto define = find_function<const WorkloadDefinition* (*)()>(handle, "infill_workload_1");
  if (define == nullptr) {
    throw InputError(
        "it holds no workload for this version of infill. End its source with INFILL_WORKLOAD, and "
        "build it with this version's <infill/workload.hpp>");
  }
  const auto& [name, build, sizes] = *define();
  std::vector<Recipe> recipes;
  if (name != nullptr && *name != '\0' && build != nullptr)
    add_sizes(recipes, {.kind = name, .build = build, .library = library}, sizes);
  if (recipes.empty())
    throw InputError(
        "its INFILL_WORKLOAD needs a name, a function, and a size such as `.large = 1000`");
  return recipes;
}

std::span<const Recipe> recipes_in(const std::filesystem::path& library) {
  if (library.empty()) return builtins();
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::vector<Recipe>> loaded;
  const std::scoped_lock lock(mutex);
  if (!loaded.contains(library)) loaded[library] = read_library(library);
  return loaded.at(library);
}

}  // namespace

bool Outline::is_elastic() const noexcept {
  return form == Form::kernels && std::ranges::any_of(launches, [](const Launch& launch) {
           return launch.kernel.extent().has_value();
         });
}

Outline Recipe::outline() const {
  Outliner outliner;
  try {
    build(outliner, size);
  } catch (const std::exception& error) {
    throw InputError(fmt::format("its `build` failed: {}", printable(error.what(), 200)));
  } catch (...) {
    throw InputError("its `build` threw something that is no std::exception");
  }
  if (outliner.outline.launches.empty())
    throw InputError("its `build` launches nothing. Call `launch`");
  if (outliner.outputs != 1)
    throw InputError("its `build` must call `output` once, for at least one value");
  if (!outliner.has_check) throw InputError("its `build` sets no check. Call `expect`");
  return std::move(outliner.outline);
}

std::span<const Recipe> builtins() {
  static const std::vector<Recipe> all = [] {
    std::vector<Recipe> recipes;
#define INFILL_ADD(file, name) \
  add_sizes(recipes, {.kind = (name), .build = file::build}, file::sizes);
    INFILL_WORKLOAD_FILES(INFILL_ADD)
#undef INFILL_ADD
    return recipes;
  }();
  return all;
}

const Recipe& find_builtin(std::string_view name) {
  return find_named(builtins(), "built-in workload", name);
}

const Recipe& load_workload(const std::filesystem::path& library, std::string_view size_name) {
  const std::span<const Recipe> recipes = recipes_in(library);
  std::vector<std::string_view> known;
  for (const Recipe& recipe : recipes) {
    known.emplace_back(recipe.size_name.empty() ? std::string_view("large") : recipe.size_name);
    if (size_name.empty() || size_name == known.back()) return recipe;
  }
  throw InputError(unknown_name("size", size_name, known));
}

std::span<const Recipe> all_sizes(const Recipe& recipe) {
  const std::span<const Recipe> all = recipes_in(recipe.library);
  const auto first = std::ranges::find(all, recipe.kind, &Recipe::kind);
  return {first, first + std::ranges::count(all, recipe.kind, &Recipe::kind)};
}

std::optional<Profile> expected_profile(const Recipe& recipe) {
  const auto stored = std::ranges::find(builtin_profiles(), recipe.name, &EmbeddedFile::name);
  if (recipe.library.empty() && stored != builtin_profiles().end())
    return parse_profile(stored->text);
  return estimate_profile(recipe.outline(), recipe.kind);
}

bool has_launches_of(const Profile& profile, const Outline& outline) {
  if (outline.form != Outline::Form::kernels || profile.requests.empty()) return true;
  return std::ranges::equal(
      profile.requests[0].steps, outline.launches,
      [&](const Step& step, const Outline::Launch& launch) {
        if (step.kind != StepKind::kernel) return false;
        const Footprint& seen = profile.kernels.at(step.kernel).footprint;
        const Geometry& geometry = launch.kernel.geometry();
        const std::optional<Extent>& extent = launch.kernel.extent();
        if (!extent)
          return seen.grid == geometry.grid && seen.block == geometry.block &&
                 seen.shared_bytes >= geometry.dynamic_shared;
        return seen.grid.count() == ceil_div(extent->items, seen.block.count()) &&
               seen.block.count() <= extent->max_threads &&
               seen.shared_bytes >= seen.block.count() * extent->shared_per_thread;
      });
}

Profile builtin_profile(std::string_view name) {
  std::optional<Profile> profile = expected_profile(find_builtin(name));
  if (!profile) throw Error(fmt::format("builtin:{} has neither estimates nor a profile", name));
  return std::move(*profile);
}

}  // namespace infill::kernels
