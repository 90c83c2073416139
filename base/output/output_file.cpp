#include "base/output/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <utility>

namespace infill {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path, OutputKind kind, OutputRule rule)
    : path_(path), kind_(kind), rule_(std::move(rule)), destination_(destination_of(path)) {
  rule_.check(path, kind);
  if (destination_.descriptor) {
    // Opening the path again would start at offset 0, and so overwrite a log opened with >>.
    descriptor_ = ::fcntl(*destination_.descriptor, F_DUPFD_CLOEXEC, 0);
  } else if (destination_.is_stream) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    const TemporaryFolder& staging = staging_.emplace(destination_.file.parent_path(), path);
    descriptor_ = ::open((staging / "partial").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) cannot_write(path, errno);
  // zlib closes its own descriptor; ours stays open for the fsync that must follow.
  file_ =
      gzdopen(::fcntl(descriptor_, F_DUPFD_CLOEXEC, 0), path.extension() == ".gz" ? "wb" : "wT");
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) gzclose(file_);
  ::close(descriptor_);
}

void OutputFile::write(std::string_view text) {
  if (gzfwrite(text.data(), 1, text.size(), file_) != text.size()) cannot_write(path_, errno);
}

void OutputFile::commit() {
  if (gzclose(std::exchange(file_, nullptr)) != Z_OK) cannot_write(path_, errno);
  if (!staging_) return;
  if (::fsync(descriptor_) != 0) cannot_write(path_, errno);
  rule_.check(path_, kind_);  // Another file may have taken the name during a long run.
  move_into_place(*staging_ / "partial", destination_.file);
  staging_.reset();
}

void write_file(const fs::path& path, OutputKind kind, std::string_view text,
                const OutputRule& rule) {
  OutputFile file(path, kind, rule);
  file.write(text);
  file.commit();
}

void move_into_place(const fs::path& staged, const fs::path& file) {
  std::error_code error;
  if (const fs::file_status earlier = fs::status(file, error); fs::exists(earlier))
    fs::permissions(staged, earlier.permissions(), error);
  fs::rename(staged, file, error);
  if (error) cannot_write(file, error.value());
}

}  // namespace infill
