#include "fleet/logs/file_names.hpp"

#include <regex>

#include "base/text.hpp"

namespace infill::fleet {

std::string FileNames::of_file(const std::filesystem::path& path) {
  const std::filesystem::path whole = absolute(path).lexically_normal();
  std::filesystem::path name = whole.filename();
  for (std::filesystem::path rest = whole.parent_path();
       paths_.try_emplace(name, whole).first->second != whole; rest = rest.parent_path()) {
    name = rest.has_filename() ? rest.filename() / name : whole;
  }
  return name;
}

std::string FileNames::of_machine(const std::filesystem::path& path) {
  static const std::regex rotation(R"((\.(?:log|csv|txt|xml|out|prom))\.\d+$)");
  static const std::regex dates(
      R"([-_.]?(?:)"
      R"(20\d\d[-_./]?(?:0[1-9]|1[0-2])[-_./]?[0-3]\d(?:[-_.t ]?[0-2]\d(?:[-_.:]?[0-5]\d){0,2}z?)?)"
      R"(|20\d\d-(?:0[1-9]|1[0-2])|[0-3]\d[-_.][0-3]\d[-_.]20\d\d|1\d{9})"
      R"(|(?:day|week)[-_]?\d+|(?:mon|tues|wednes|thurs|fri|satur|sun)day|[dp]mon)(?!\d))");
  std::filesystem::path whole = absolute(path).lexically_normal();
  if (whole.extension() == ".gz") whole.replace_extension();
  const std::string key =
      std::regex_replace(std::regex_replace(lowercase(whole.string()), rotation, "$1"), dates, "");
  return machines_.try_emplace(key, of_file(path)).first->second;
}

}  // namespace infill::fleet
