#include "node/protocol/terms.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace infill::node {

const char* variable(const char* name) noexcept {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::optional<Terms> terms_of_environment() noexcept {
  const char* at = variable(terms_variable);
  const char* const end = at + std::strlen(at);
  const auto read = [&](auto& number) {
    const auto [next, error] = std::from_chars(at, end, number);
    at = next == end ? end : next + 1;
    return error == std::errc();
  };
  Terms terms;
  Duration::rep target = 0;
  if (!read(terms.id) || !read(target) || !read(terms.weight_millionths) ||
      !read(terms.guarantee) || !read(terms.limit))
    return std::nullopt;
  terms.target = Duration(target);
  std::strncpy(terms.name.data(), variable(name_variable), terms.name.size() - 1);
  std::strncpy(terms.group.data(), variable(group_variable), terms.group.size() - 1);
  return terms;
}

void close_lifeline() noexcept {
  const char* const text = variable(lifeline_variable);
  int number = -1;
  const char* const space = std::from_chars(text, text + std::strlen(text), number).ptr;
  // The program may have closed it, and used the number for something else.
  Text<64> link{};
  Text<64> name{};
  if (*space == ' ' && std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", number) > 0 &&
      ::readlink(link.data(), name.data(), name.size() - 1) > 0 &&
      std::strcmp(name.data(), space + 1) == 0)
    ::close(number);
}

GpuId gpu_id(const char* sixteen_bytes) noexcept {
  constexpr const char* digits = "0123456789abcdef";
  GpuId id{};
  char* out = id.data();
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
    const auto byte = static_cast<unsigned char>(sixteen_bytes[i]);
    *out++ = digits[byte / 16];
    *out++ = digits[byte % 16];
  }
  return id;
}

}  // namespace infill::node
