#include "runtime/dispatch/lane_proof.hpp"

#include <dlfcn.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <infill/error.hpp>

#include "base/input/input_file.hpp"
#include "base/output/output_file.hpp"
#include "base/process/subprocess.hpp"
#include "base/text.hpp"

namespace infill {

namespace fs = std::filesystem;

namespace {

// Returns text that identifies the loaded driver's build, since many builds share one CUDA version.
// The library's file name has the build's number, as in "libcuda.so.580.65.06". Under WSL the name
// has no number, so the file's size is added.
std::string driver_build() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return "";
  Dl_info origin{};
  const bool is_found = dladdr(dlsym(library, "cuInit"), &origin) != 0;
  std::error_code error;
  const fs::path file = is_found ? fs::canonical(origin.dli_fname, error) : fs::path();
  dlclose(library);
  return fmt::format("{} of {} bytes", valid_utf8(file.filename().string()),
                     fs::file_size(file, error));
}

}  // namespace

fs::path lane_proof_path(const std::string& uuid) {
  Environment environment = current_environment();
  fs::path cache = environment["XDG_CACHE_HOME"];
  if (!cache.is_absolute()) cache = fs::path(environment["HOME"]) / ".cache";
  if (!cache.is_absolute()) throw InputError("there is no cache folder. Set XDG_CACHE_HOME");
  return cache / "infill" / (uuid + ".json");
}

std::optional<LaneProof> load_lane_proof(const std::string& uuid, int driver) {
  try {
    const auto proof = nlohmann::json::parse(InputFile(lane_proof_path(uuid)).whole());
    if (proof.at("format") != 1 || proof.at("driver") != driver ||
        proof.at("build") != driver_build())
      return std::nullopt;
    return LaneProof{proof.at("kernels") == true, proof.at("libraries") == true};
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void save_lane_proof(const std::string& uuid, int driver, const LaneProof& proof) {
  const fs::path path = lane_proof_path(uuid);
  std::error_code ignored;  // `write_file` reports a folder that could not be made.
  fs::create_directories(path.parent_path(), ignored);
  const nlohmann::json saved = {{"format", 1},
                                {"driver", driver},
                                {"build", driver_build()},
                                {"kernels", proof.kernels},
                                {"libraries", proof.libraries}};
  write_file(path, OutputKind::any, saved.dump() + "\n");
}

}  // namespace infill
