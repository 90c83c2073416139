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
  for (const auto& [name, kind, text] : entries) {
    rule.check(folder / name, kind);
    std::ofstream file(staging / name, std::ios::binary);
    if (!(file << text << std::flush)) cannot_write(folder / name, errno);
  }
  TemporaryFolder::delay_exit_during([&] {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) cannot_write(folder, error.value());
    for (const FolderEntry& entry : entries)
      move_into_place(staging / entry.name, folder / entry.name);
    for (const fs::path& file : outdated) {
      if (std::ranges::count(entries, file.filename().string(), &FolderEntry::name) == 0)
        fs::remove(file);
    }
  });
}

}  // namespace infill
