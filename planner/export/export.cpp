#include "planner/export/export.hpp"

#include <zlib.h>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/input_file.hpp"
#include "base/text.hpp"
#include "planner/export/kubernetes.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

// Returns the comment that goes above a file's text. Users must edit pods.yaml to name their
// image, and the checksum lets a later export notice that and keep their work.
std::string header_for(std::string_view text) {
  return fmt::format("# Written by infill plan (checksum {:08x}).\n",
                     crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

bool was_edited(const fs::path& file) {
  InputFile input(file);
  const std::string_view content = input.whole();
  return !content.starts_with(header_for(content.substr(content.find('\n') + 1)));
}

// Returns the files of an earlier export in `folder`, and throws unless they may be deleted.
std::vector<fs::path> earlier_export(const fs::path& folder, const OutputRule& rule) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    const fs::path& file = entry.path();
    const std::string name = file.filename();
    const OutputKind kind =
        name.starts_with(exported_profile_prefix) ? OutputKind::profile : OutputKind::cluster_file;
    const bool is_exported = is_output_of_kind(file, kind);
    if (is_exported) rule.check(files.emplace_back(file), kind);
    if (rule.force == OutputRule::Force::on) continue;
    if (!is_exported || (kind == OutputKind::cluster_file && was_edited(file))) {
      throw InputError(fmt::format(
          "{}: it holds {}, which {}. Choose a new folder, or give --force", folder.string(),
          printable(name), is_exported ? "was edited after its export" : "is not from an export"));
    }
  }
  return files;
}

}  // namespace

void check_export_folder(const fs::path& folder, const OutputRule& rule) {
  check_folder(folder);
  std::ignore = earlier_export(folder, rule);
}

std::vector<std::string> export_plan(const Plan& plan, const Mode& mode, const Placement& placement,
                                     const fs::path& folder, const OutputRule& rule) {
  std::vector<FolderEntry> files = kubernetes_files(plan, mode, placement);
  std::vector<std::string> names;
  for (auto& [name, kind, text] : files) {
    if (kind == OutputKind::cluster_file) text.insert(0, header_for(text));
    names.push_back(name);
  }
  write_folder(folder, files, rule, earlier_export(folder, rule));
  return names;
}

}  // namespace infill
