#include "base/output/output_folder.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/output/output_file.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

// Returns `folder` if it exists, or else the closest of its parents that does.
fs::path existing_part(const fs::path& folder) {
  std::error_code ignored;
  fs::path part = fs::absolute(folder);
  while (!fs::exists(fs::symlink_status(part, ignored))) part = part.parent_path();
  return part;
}

}  // namespace

void check_folder(const fs::path& folder) {
  const TemporaryFolder trial(existing_part(folder), folder);
}

void write_folder(const fs::path& folder, std::span<const FolderEntry> entries,
                  const OutputRule& rule, std::span<const fs::path> outdated) {
  const TemporaryFolder staging(existing_part(folder), folder);
  const auto staged = [&](const FolderEntry& entry) {
    return staging / std::to_string(&entry - entries.data());
  };
  for (const FolderEntry& entry : entries) {
    const auto& [name, kind, text] = entry;
    rule.check(folder / name, kind);
    // A file may stand where a subfolder is needed.
    if (!fs::is_directory(existing_part((folder / name).parent_path())))
      cannot_write(folder / name, ENOTDIR);
    std::ofstream file(staged(entry), std::ios::binary);
    if (!(file << text << std::flush)) cannot_write(folder / name, errno);
  }
  TemporaryFolder::delay_exit_during([&] {
    std::error_code error;
    for (const FolderEntry& entry : entries) {
      fs::create_directories((folder / entry.name).parent_path(), error);
      if (error) cannot_write(folder / entry.name, error.value());
    }
    for (const FolderEntry& entry : entries) move_into_place(staged(entry), folder / entry.name);
    for (const fs::path& file : outdated) {
      const fs::path name = file.lexically_relative(folder);
      if (std::ranges::count(entries, name.string(), &FolderEntry::name) > 0) continue;
      fs::remove(file);
      if (name.has_parent_path()) fs::remove(file.parent_path(), error);  // Only if it is empty.
    }
  });
}

}  // namespace infill
