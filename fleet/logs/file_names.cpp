#include "fleet/logs/file_names.hpp"

#include <regex>
#include <vector>

#include "base/text.hpp"

namespace infill::fleet {

namespace {

// Returns a file's name, then that with its folder, and so on up to its whole path.
std::vector<std::string> endings_of(const std::filesystem::path& path) {
  const std::filesystem::path whole = absolute(path).lexically_normal();
  std::vector<std::string> endings = {whole.filename()};
  for (auto rest = whole.parent_path(); rest.has_filename(); rest = rest.parent_path())
    endings.push_back(rest.filename() / endings.back());
  return endings;
}

}  // namespace

void FileNames::expect(std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    const std::vector<std::string> endings = endings_of(path);
    for (const std::string& ending : endings) endings_[ending].insert(endings.back());
  }
}

std::string FileNames::of_file(const std::filesystem::path& path) const {
  const std::vector<std::string> endings = endings_of(path);
  const auto unique = std::ranges::find_if(endings, [&](const std::string& ending) {
    const auto found = endings_.find(ending);
    return found == endings_.end() || found->second.size() == 1;
  });
  return unique != endings.end() ? *unique : "/" + endings.back();
}

std::string FileNames::of_machine(const std::filesystem::path& path) {
  static const std::regex rotation(R"((\.(?:log|csv|txt|xml|out|prom))\.\d+$)");
  // In order: 2026-07-01 with any time, 2026-07, 01.07.2026, seconds since 1970, "day3" or
  // "week2", a weekday, and "dmon" or "pmon".
  static const std::regex dates(
      R"([-_.]?(?:)"
      R"(20\d\d[-_./]?(?:0[1-9]|1[0-2])[-_./]?[0-3]\d(?:[-_.t ]?[0-2]\d(?:[-_.:]?[0-5]\d){1,2}z?)?)"
      R"(|20\d\d-(?:0[1-9]|1[0-2])|[0-3]\d[-_.][0-3]\d[-_.]20\d\d|1\d{9})"
      R"(|(?:day|week)[-_]?\d+|(?:mon|tues|wednes|thurs|fri|satur|sun)day|[dp]mon)(?!\d))");
  std::filesystem::path whole = absolute(path).lexically_normal();
  if (whole.extension() == ".gz") whole.replace_extension();
  const std::string key =
      std::regex_replace(std::regex_replace(lowercase(whole.string()), rotation, "$1"), dates, "");
  return machines_.try_emplace(key, of_file(path)).first->second;
}

}  // namespace infill::fleet
