#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/output/output_rule.hpp"
#include "base/output/temporary_folder.hpp"

struct gzFile_s;

namespace infill {

/// A file that appears whole or not at all. The content goes to a private folder beside the path,
/// and `commit` renames it into place. A name that ends in ".gz" is compressed.
/// Every member throws `InputError` when the file cannot be written, or the rule forbids it.
class OutputFile {
 public:
  OutputFile(const std::filesystem::path& path, OutputKind kind, OutputRule rule = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void commit();

 private:
  std::filesystem::path path_;
  OutputKind kind_;
  OutputRule rule_;
  Destination destination_;
  // The content waits in this folder until `commit`. A stream is written directly, without one.
  std::optional<TemporaryFolder> staging_;
  int descriptor_ = -1;
  gzFile_s* file_ = nullptr;
};

/// Writes and commits an `OutputFile` whose whole content is at hand.
void write_file(const std::filesystem::path& path, OutputKind kind, std::string_view text,
                const OutputRule& rule = {});

/// Renames `staged` to `file`. If that replaces a file, the new one gets its permissions.
/// @throws InputError
void move_into_place(const std::filesystem::path& staged, const std::filesystem::path& file);

}  // namespace infill
