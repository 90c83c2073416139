#pragma once

#include <filesystem>
#include <string_view>

struct gzFile_s;

namespace infill {

/// A file that appears whole or not at all: it is written beside its target, which `commit`
/// replaces. A name that ends in ".gz" is compressed. Every member throws `InputError`.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void commit();

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;  // Empty for a pipe or a device, which cannot be replaced.
  int descriptor_ = -1;
  gzFile_s* file_ = nullptr;
};

/// A private folder under the system's temporary one, removed with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

/// With its parents, unless it is there.
/// @throws InputError
void make_folder(const std::filesystem::path& path);

/// A name beside `path` that no other process or call uses.
[[nodiscard]] std::filesystem::path sibling_path(const std::filesystem::path& path,
                                                 std::string_view suffix);

}  // namespace infill
