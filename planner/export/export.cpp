#include "planner/export/export.hpp"

#include <zlib.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/output/temporary_folder.hpp"
#include "base/text.hpp"
#include "planner/export/parts.hpp"

namespace infill {
namespace {

namespace fs = std::filesystem;

// An export ends with a list of its files and their checksums, as comments in workloads.yaml. By
// that list, a later export tells what it may delete from users' own files, backups and edits.
constexpr std::string_view listing_file = workloads_file;
constexpr std::string_view listing_heading =
    "# Written by infill plan. Another export replaces these files, unless they have been "
    "edited.\n";

constexpr std::array subfolders = {"device-plugin", "profiles", "setup"};

// Returns the list's line for a file. The checksum of workloads.yaml covers what is above the list.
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

// Returns what is in the folder, with each subfolder that an export uses replaced by what it holds.
std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(TemporaryFolder::hidden_prefix)) continue;
    if (std::ranges::count(subfolders, name) > 0 && entry.is_directory(ignored) &&
        !entry.is_symlink(ignored)) {
      std::ranges::copy(fs::directory_iterator(entry, ignored), std::back_inserter(entries));
    } else {
      entries.push_back(entry);
    }
  }
  return entries;
}

// Returns the unchanged files of an earlier export in `folder`, once the rule allows their
// deletion. Any other file there needs --force.
std::vector<fs::path> earlier_export(const fs::path& folder, const OutputRule& rule) {
  const std::string workloads = text_of(folder / listing_file);
  const std::string listing =
      workloads.substr(std::min(workloads.rfind(listing_heading), workloads.size()));
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    const bool is_listed = listing.find(" " + name + "\n") != std::string::npos;
    // What a user appends to workloads.yaml lands below the list, where no checksum covers it.
    const bool has_addition =
        name == listing_file && !workloads.ends_with(listing_line(name, workloads));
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

std::vector<std::string> warnings_for(const Cluster& cluster) {
  std::set<std::string> warnings;
  for (const Cluster::Pod& pod : cluster.pods) {
    const TenantSpec& program = cluster.program_of(pod);
    if (program.image.empty())
      warnings.insert(
          fmt::format("some tenants have no `image`, so the export says {}", missing_image));
    if (program.command.empty() && cluster.runs_gate(cluster.gpus[pod.gpu])) {
      warnings.insert(
          fmt::format("`infill run` must be given the program, and some tenants have no "
                      "`command`, so the export says {}",
                      missing_command));
    }
    const auto differs = [&](const Outcome& outcome) {
      const TenantSpec& spec = cluster.spec_of(outcome);
      return !spec.image.empty() &&
             (spec.image != program.image || spec.command != program.command);
    };
    if (pod.outcome == nullptr &&
        std::ranges::any_of(cluster.gpus[pod.gpu].planned->tenants, differs)) {
      warnings.insert(
          "under infill one program serves all the tenants of a GPU, and theirs differ: the export "
          "has the first one's `image` and `command`");
    }
  }
  if (cluster.has_daemon()) {
    warnings.insert(
        fmt::format("the export says {} for an image with infill. Its README.txt says "
                    "how to build one",
                    missing_infill_image));
  }
  if (!cluster.plan.tests(cluster.placement)) warnings.insert("the exported plan is untested");
  return {warnings.begin(), warnings.end()};
}

}  // namespace

void check_export_folder(const fs::path& folder, const OutputRule& rule) {
  check_folder(folder);
  std::ignore = earlier_export(folder, rule);
}

Export export_plan(const Plan& plan, const Mode& mode, const PlanOptions& options,
                   const fs::path& folder, const OutputRule& rule) {
  const ModePlan& planned = plan.under(mode);
  if (!planned.placement || !planned.is_allowed || !planned.shortcoming.empty()) {
    throw InputError(fmt::format(
        "--export: {} is not exported, since {}. Leave out --export to see the whole plan",
        mode.name, planned.is_allowed && planned.placement ? planned.shortcoming : planned.reason));
  }
  const Cluster cluster(plan, mode, *planned.placement, options);
  const TenantFiles tenants = tenant_files(cluster);
  Files files = {dra_workloads(cluster, tenants), instructions(cluster)};
  for (const Files& more :
       {tenants.files, node_setup(cluster), device_plugin_files(cluster, tenants)})
    files.insert(files.end(), more.begin(), more.end());
  if (cluster.has_daemon()) files.push_back(infill_dockerfile());

  Export result{.warnings = warnings_for(cluster)};
  std::string listing(listing_heading);
  for (const FolderEntry& file : files) {
    result.files.push_back(file.name);
    if (file.name != listing_file) listing += listing_line(file.name, file.text);
  }
  files[0].text += listing + listing_line(listing_file, files[0].text);
  write_folder(folder, files, rule, earlier_export(folder, rule));
  return result;
}

}  // namespace infill
