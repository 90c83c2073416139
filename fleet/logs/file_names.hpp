#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>

namespace infill::fleet {

/// Gives logs the names by which reports call them. A name is the file's base name, with folders
/// in front only as far as it takes to tell it from others, like "node2/smi.csv".
class FileNames {
 public:
  /// Notes the files that names must be told apart from.
  void expect(std::span<const std::string> paths);

  [[nodiscard]] std::string of_file(const std::filesystem::path& path) const;

  /// Returns the name of the machine that a log is from, which is all that tells apart GPUs that
  /// have no UUID. Logs are from one machine if their paths differ only in a date, in the number
  /// that logrotate adds, or in "dmon" and "pmon". The first such log gives the name.
  [[nodiscard]] std::string of_machine(const std::filesystem::path& path);

 private:
  // For each ending of a path, such as "node2/smi.csv", the paths that have it.
  std::map<std::string, std::set<std::string>> endings_;
  std::map<std::string, std::string> machines_;
};

}  // namespace infill::fleet
