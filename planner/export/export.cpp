#include "planner/export/export.hpp"

#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/output/temporary_folder.hpp"
#include "base/text.hpp"
#include "planner/export/kubernetes.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

// An export ends with a list of its files and their checksums, as comments in pods.yaml. By that
// list, a later export tells what it may delete from users' own files, backups and edits.
constexpr std::string_view listing_file = "pods.yaml";
constexpr std::string_view listing_heading =
    "# Written by infill plan. Another export replaces these files, unless they have been "
    "edited.\n";

// Returns the list's line for a file. The checksum of pods.yaml covers what is above the list.
std::string listing_line(std::string_view name, std::string_view text) {
  if (name == listing_file) text = text.substr(0, text.rfind(listing_heading));
  return fmt::format("# {:08x} {}\n",
                     crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()), name);
}

// Returns an empty text for a file that cannot be read, such as a folder.
std::string text_of(const fs::path& file) {
  std::ostringstream text;
  if (std::error_code ignored; fs::is_regular_file(file, ignored))
    text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

// Returns the unchanged files of an earlier export in `folder`, once the rule allows their
// deletion. Any other file there needs --force.
std::vector<fs::path> earlier_export(const fs::path& folder, const OutputRule& rule) {
  const std::string pods = text_of(folder / listing_file);
  const std::string listing = pods.substr(std::min(pods.rfind(listing_heading), pods.size()));
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(TemporaryFolder::hidden_prefix)) continue;
    const bool is_listed = listing.find(" " + name + "\n") != std::string::npos;
    // What a user appends to pods.yaml lands below the list, where no checksum covers it.
    const bool has_addition = name == listing_file && !pods.ends_with(listing_line(name, pods));
    if (is_listed && !has_addition &&
        listing.find(listing_line(name, text_of(entry))) != std::string::npos) {
      rule.check(files.emplace_back(entry), OutputKind::any);
    } else if (rule.force != OutputRule::Force::on) {
      throw InputError(fmt::format(
          "{}: it holds {}, which {}. Choose a new folder, or give --force", folder.string(),
          printable(name), is_listed ? "was edited after its export" : "is not from an export"));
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
  std::string listing(listing_heading);
  for (const FolderEntry& file : files) {
    names.push_back(file.name);
    if (file.name != listing_file) listing += listing_line(file.name, file.text);
  }
  std::string& pods = std::ranges::find(files, listing_file, &FolderEntry::name)->text;
  pods += listing + listing_line(listing_file, pods);
  write_folder(folder, files, rule, earlier_export(folder, rule));
  return names;
}

}  // namespace infill
