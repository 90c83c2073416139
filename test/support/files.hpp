#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <gmock/gmock.h>

#include <infill/error.hpp>

#include "base/output/output_file.hpp"

namespace infill::test {

class TempFolder : public TemporaryFolder {
 public:
  [[nodiscard]] std::filesystem::path write(const std::string& name,
                                            const std::string& text) const {
    std::ofstream(*this / name, std::ios::binary) << text;
    return *this / name;
  }

  [[nodiscard]] std::ptrdiff_t entries() const {
    return std::distance(std::filesystem::directory_iterator(*this / ""), {});
  }
};

inline std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

/// Returns the message of the `Failure` that `action` throws, or an empty string if it succeeds.
template <class Failure = InputError, class Action>
std::string error_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const Failure& error) {
    return error.what();
  }
  return {};
}

}  // namespace infill::test
