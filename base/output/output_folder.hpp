#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "base/output/output_rule.hpp"

namespace infill {

/// One file of a folder that is written as a whole.
struct FolderEntry {
  std::string name;  ///< The file's name, which may start with a subfolder.
  OutputKind kind;
  std::string text;
};

/// Checks, before any work is done, that `folder` exists or can be made, and can be written to.
/// @throws InputError
void check_folder(const std::filesystem::path& folder);

/// Writes all the entries into `folder`, which is made if it is missing, and deletes those of
/// `outdated` that they do not replace. A refusal by the rule, a full disk or a signal leaves
/// either all of that done or none of it.
/// @throws InputError
void write_folder(const std::filesystem::path& folder, std::span<const FolderEntry> entries,
                  const OutputRule& rule, std::span<const std::filesystem::path> outdated = {});

}  // namespace infill
