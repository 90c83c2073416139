#include "node/run/preload.hpp"

#include <fcntl.h>

#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/process/descriptor.hpp"
#include "base/process/shared_library.hpp"
#include "node/run/paths.hpp"

namespace infill::node {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

// A `Proxied` is one of NVIDIA's libraries, and what stands in front of it.
struct Proxied {
  const char* name;       // NVIDIA's name for it, without the ".1".
  const char* untouched;  // A function that the proxy does not define.
  const char* proxy;
  const char* real;  // The name under which the proxy depends on it. See proxy/CMakeLists.txt.
};
constexpr Proxied cuda{"libcuda.so", "cuDeviceGetCount", "infill/libinfill_proxy.so",
                       "libinfill-real-cuda.so"};
constexpr Proxied management{"libnvidia-ml.so", "nvmlInit_v2", "infill/libinfill_nvml_proxy.so",
                             "libinfill-real-nvml.so"};

// Returns the file that the loader finds for the library. Under an outer `infill run` that is a
// proxy, so the file is known by a function that only the real one has.
std::optional<fs::path> real_file(const Proxied& library) {
  void* const handle = dlopen(fmt::format("{}.1", library.name).c_str(), RTLD_LAZY);
  void* const function = handle != nullptr ? dlsym(handle, library.untouched) : nullptr;
  Dl_info found{};
  if (function == nullptr || dladdr(function, &found) == 0) return std::nullopt;
  const fs::path file = found.dli_fname;
  // A link such as libcuda.so.1 is kept, since an upgrade of the driver renames the file behind it.
  return file.filename() == library.real ? read_symlink(file) : absolute(file);
}

// Makes a folder of links in which the proxy lies beside the real library, and returns it. Every
// `infill run` with the same two files uses one folder.
fs::path link_folder(const Proxied& library, const fs::path& real) {
  const fs::path proxy = bundled_library(library.proxy);
  const std::size_t hash = std::hash<std::string>()(proxy.string() + '\n' + real.string());
  const fs::path folder = user_folder() / fmt::format("links-{:016x}", hash);
  std::error_code error;
  if (create_directory(folder, error)) permissions(folder, static_cast<fs::perms>(0755), error);
  // A program that opens the name without its version finds the proxy too.
  for (const auto& [name, target] : {std::pair<std::string, fs::path>(library.real, real),
                                     {fmt::format("{}.1", library.name), proxy},
                                     {library.name, proxy}}) {
    create_symlink(target, folder / name, error);
    if (error && error != std::errc::file_exists)
      throw InputError(
          fmt::format("{}: cannot be made: {}", (folder / name).string(), error.message()));
    // Programs that clean /tmp remove what is old, so the link is made to look new.
    ::utimensat(AT_FDCWD, (folder / name).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  }
  return folder;
}

void put_in_front(Environment& environment, const Proxied& library, const fs::path& folder) {
  // The proxy goes last among preloads, since a sanitizer's runtime must be first.
  std::string& preloads = environment["LD_PRELOAD"];
  preloads += fmt::format("{}{}/{}.1", preloads.empty() ? "" : ":", folder.string(), library.name);
  std::string& folders = environment["LD_LIBRARY_PATH"];
  folders = folder.string() + (folders.empty() ? "" : ":") + folders;
}

// Returns the folder of tallies, from which it first removes those that are long out of use. A
// tenant that has no process on a GPU needs none, and makes a new one when it does.
fs::path tally_folder() {
  const fs::path folder = user_folder() / "tallies";
  std::error_code ignored;
  create_directory(folder, ignored);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.last_write_time(ignored) > fs::file_time_type::clock::now() - 24h) continue;
    const Descriptor file(::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    if (struct flock lock{.l_type = F_WRLCK};
        ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK)
      fs::remove(entry.path(), ignored);
  }
  return folder;
}

// Calls a function of the driver's, and returns whether it succeeded. This file is built without
// cuda.h too, so it uses plain types of the same sizes, which a sanitizer would take for wrong
// ones.
template <class... Arguments>
__attribute__((no_sanitize("undefined"))) bool call_works(void* driver, const char* name,
                                                          Arguments... arguments) {
  const auto function = find_function<int (*)(Arguments...)>(driver, name);
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

void preload_proxy(Environment& environment, const Terms& terms, const fs::path& socket) {
  const std::optional<fs::path> driver = real_file(cuda);
  if (!driver) throw NoGpuError("there is no NVIDIA driver");
  if (!exists(bundled_library(cuda.proxy)))
    throw NoGpuError("this infill was built without a CUDA toolkit, and so has no proxy");
  const fs::path folder = link_folder(cuda, *driver);
  put_in_front(environment, cuda, folder);
  // The driver then calls the proxy even if it is bypassed. A profiler's value is left as it is.
  environment.try_emplace(injection_variable, folder / "libcuda.so.1");
  environment[socket_variable] = socket;
  environment[terms_variable] = fmt::format("{} {} {} {} {}", terms.id, terms.target.count(),
                                            terms.weight_millionths, terms.guarantee, terms.limit);
  environment[name_variable] = terms.name.data();
  environment[group_variable] = terms.group.data();
  if (terms.limit == 0) return;
  environment[tally_variable] = tally_folder() / fmt::format("{:016x}", terms.id);
  if (const std::optional<fs::path> nvml = real_file(management))
    put_in_front(environment, management, link_folder(management, *nvml));
}

void remove_proxy(Environment& environment) {
  if (environment.erase(terms_variable) == 0) return;
  for (const char* name : {name_variable, group_variable, tally_variable, lifeline_variable})
    environment.erase(name);
  for (const char* name : {"LD_PRELOAD", "LD_LIBRARY_PATH", injection_variable}) {
    std::istringstream list(environment[name]);
    std::vector<std::string> kept;
    for (std::string entry; std::getline(list, entry, ':');) {
      if (!entry.starts_with("/tmp/infill-") || entry.find("/links-") == std::string::npos)
        kept.push_back(entry);
    }
    environment[name] = fmt::to_string(fmt::join(kept, ":"));
    if (kept.empty()) environment.erase(name);
  }
}

void name_first_gpu(Hello& hello) {
  const std::optional<fs::path> file = real_file(cuda);
  // Under an outer `infill run`, this process must neither join that tenant nor see its limit.
  ::unsetenv(terms_variable);  // NOLINT(concurrency-mt-unsafe): no other thread reads variables.
  void* const driver = file ? dlopen(file->c_str(), RTLD_LAZY) : nullptr;
  std::array<char, 16> uuid{};
  std::size_t memory = 0;
  if (driver == nullptr || !call_works(driver, "cuInit", 0U) ||
      !call_works(driver, "cuDeviceGetUuid_v2", uuid.data(), 0) ||
      !call_works(driver, "cuDeviceTotalMem_v2", &memory, 0))
    throw NoGpuError("the driver shows no GPU");
  hello.gpu = gpu_id(uuid.data());
  hello.gpu_memory = static_cast<Bytes>(memory);
}

}  // namespace infill::node
