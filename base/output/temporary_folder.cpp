#include "base/output/temporary_folder.hpp"

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/output/output_rule.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

struct LiveFolders {
  std::mutex mutex;
  std::set<fs::path> paths;
};

// The object is never destroyed, since a signal may arrive while the program exits.
LiveFolders& live_folders() {
  static auto* const folders = new LiveFolders;
  return *folders;
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (const int cause = error ? error.value() : create(parent / "infill-XXXXXX"); cause != 0) {
    throw InputError(
        fmt::format("a temporary folder cannot be made: {}. Set TMPDIR to a writable folder",
                    system_message(cause)));
  }
}

TemporaryFolder::TemporaryFolder(const fs::path& parent, const fs::path& output) {
  const int cause = create(parent / fmt::format("{}XXXXXX", hidden_prefix));
  if (cause != 0) cannot_write(output, cause);
}

int TemporaryFolder::create(const fs::path& pattern) {
  // The path is absolute, because this program or a recorded one may change its directory.
  std::string name = fs::absolute(pattern);
  const std::scoped_lock lock(live_folders().mutex);
  if (::mkdtemp(name.data()) == nullptr) return errno;
  path_ = *live_folders().paths.emplace(name).first;
  return 0;
}

TemporaryFolder::~TemporaryFolder() {
  const std::scoped_lock lock(live_folders().mutex);
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  live_folders().paths.erase(path_);
}

void TemporaryFolder::delay_exit_during(const std::function<void()>& work) {
  const std::scoped_lock lock(live_folders().mutex);
  work();
}

void TemporaryFolder::remove_all_for_exit() noexcept {
  live_folders().mutex.lock();
  for (const fs::path& path : live_folders().paths) {
    // Other threads still run, and one may add a file between the listing and the removal.
    std::error_code error;
    do {
      fs::remove_all(path, error);
    } while (error == std::errc::directory_not_empty);
  }
}

}  // namespace infill
