#include "profiler/kernel_name.hpp"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>
#include <memory>

namespace infill {
namespace {

bool is_identifier(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

void erase_all(std::string& text, std::string_view part) {
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
    text.erase(at, part.size());
  }
}

}  // namespace

std::string demangle(const std::string& name) {
  // Without this check a kernel called "f" would become "float".
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return plain ? std::string(plain.get()) : name;
}

std::string short_name(std::string_view name) {
  std::string plain(name.starts_with("void ") ? name.substr(5) : name);
  erase_all(plain, "(anonymous namespace)::");
  erase_all(plain, "<unnamed>::");

  std::string result;
  int depth = 0;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const char c = plain[i];
    if (c == '(' && depth == 0 && !result.empty()) break;
    if (c == '<') ++depth;
    if (c == '>') --depth;
    if (plain.compare(i, 2, "::") == 0 && !result.empty() && is_identifier(result.back())) {
      while (!result.empty() && is_identifier(result.back())) result.pop_back();
      ++i;
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace infill
