#include "base/output/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <random>
#include <utility>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/errors.hpp"

namespace infill {

namespace fs = std::filesystem;

fs::path sibling_path(const fs::path& path, std::string_view suffix) {
  return path.parent_path() / fmt::format(".infill-{:08x}.{}", std::random_device()(), suffix);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "infill-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw InputError(fmt::format("{}: cannot be made: {}. Set TMPDIR to a writable folder", name,
                                 system_message(errno)));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

OutputFile::OutputFile(const fs::path& path) : target_(path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (fs::is_directory(status)) fail(EISDIR);
  if (fs::is_other(status)) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    const bool replacing = fs::is_regular_file(status);
    if (replacing) target_ = fs::canonical(path);  // A link keeps pointing at the new content.
    temporary_ = sibling_path(target_, "partial");
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (replacing && descriptor_ >= 0) fs::permissions(temporary_, status.permissions(), ignored);
  }
  if (descriptor_ < 0) fail(errno);
  // zlib closes its own descriptor; ours stays open for the fsync that must follow.
  file_ =
      gzdopen(::fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), path.extension() == ".gz" ? "wb" : "wT");
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) gzclose(file_);
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view text) {
  if (gzfwrite(text.data(), 1, text.size(), file_) != text.size()) fail(errno);
}

void OutputFile::commit() {
  if (gzclose(std::exchange(file_, nullptr)) != Z_OK) fail(errno);
  if (temporary_.empty()) return;
  if (::fsync(descriptor_) != 0 || ::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::fail(int error) const {
  throw InputError(fmt::format("{}: cannot be written: {}. Choose a file in a writable folder",
                               target_.string(), system_message(error)));
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    throw InputError(path.string() + ": the folder cannot be made: " + error.message() +
                     ". Choose another");
}

}  // namespace infill
